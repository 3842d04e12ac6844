export { McpToolError } from './results.js';
export { mcpServer, type McpServer, type McpServerOptions } from './server.js';
export type { HttpSettings, StdioSettings } from './settings.js';
export type { McpToolOptions } from './tool.js';
