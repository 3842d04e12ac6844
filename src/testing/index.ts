export {
  scriptedModel,
  type Scene,
  type Script,
  type ScriptedCall,
  type ScriptedReply,
  type SeenResult,
} from './scripted-model.js';
