export { fromAiTool, type AiTool, type AiToolOptions } from './tool.js';
