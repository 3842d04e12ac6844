export const [OURS, AI_SDK, HAND, BARE] = ['backstitch', 'ai-sdk', 'hand-written', 'bare'];

const agent = (calls, bytes = 50) => ({ type: 'agent', calls, bytes });
const saga = (calls, fails) => ({ type: 'saga', calls, bytes: 50, fails });

/** `ratios` names the key of the result against each other contender. */
export const WORKLOADS = {
  agentWrites: { job: agent('wwwww'), ratios: { [AI_SDK]: 'agentWritesVsAiSdk', [HAND]: 'agentWritesVsHand' } },
  agentMixed: { job: agent('rrrrwrrrrw'), ratios: { [AI_SDK]: 'agentMixedVsAiSdk' } },
  saga: { job: saga('wwwww'), ratios: { [HAND]: 'sagaVsHand' } },
  rollback: { job: saga('wwwww', true), ratios: { [HAND]: 'rollbackVsHand' } },
  history: { job: agent('w'.repeat(100), 5000), ratios: { [AI_SDK]: 'historyVsAiSdk' }, isAboutSize: true },
};

const AGENTS = ['agentWrites', 'agentMixed'];
const TIMED = [...AGENTS, 'saga', 'rollback'];

export const SETTINGS = {
  default: { workloads: Object.keys(WORKLOADS) },
  'remote-client': { workloads: TIMED, remoteClient: true },
  'no-eager': {
    workloads: TIMED,
    dynamicConfig: { 'system.enableActivityEagerExecution': false, 'system.enableEagerWorkflowStart': false },
  },
  'others-tuned': { workloads: TIMED, env: { TUNED: '1' } },
  bare: { workloads: ['agentWrites', 'saga', 'rollback'], withBare: true },
  'model-2s': { workloads: AGENTS, modelDelay: 2000 },
  'model-20s': { workloads: AGENTS, modelDelay: 20_000 },
};
