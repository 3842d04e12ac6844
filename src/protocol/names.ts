export const ACTIVITY_PREFIX = 'backstitch.';

/** `write`, `record` and `onOutcome` are regular activities. The others are local. */
export const ACTIVITY = {
  begin: 'backstitch.begin',
  prepare: 'backstitch.prepare',
  think: 'backstitch.think',
  read: 'backstitch.read',
  verify: 'backstitch.verify',
  write: 'backstitch.write',
  record: 'backstitch.record',
  onOutcome: 'backstitch.onOutcome',
} as const;

/** Takes a decision as plain JSON, and ignores one that it cannot use. */
export const DECISION_SIGNAL = 'manualIntervention';

/** The same, with an answer. */
export const DECISION_UPDATE = 'backstitch.decide';

export const MESSAGE_SIGNAL = 'backstitch.message';

/** The type of the workflow that runs an agent's `onOutcome`. */
export const OUTCOME_WORKFLOW = 'backstitch.outcome';

/** The types of the failures with which a workflow or an update ends. */
export const FAILURE = {
  rolled_back: 'RolledBack',
  partial: 'PartiallyRolledBack',
  refused: 'TaskRefused',
  decisionRefused: 'DecisionRefused',
} as const;

export const DEFAULT_TASK_QUEUE = 'backstitch';

/** An attempt whose worker has been silent for this long is taken as unknown. */
export const HEARTBEAT_TIMEOUT = 8000;

/** For user code that is not a tool: schemas, `verify`. */
export const HOOK_TIMEOUT = 30_000;

export const MODEL_TIMEOUT = 600_000;
