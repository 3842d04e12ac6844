export const ACTIVITY_PREFIX = 'backstitch.';

/** Those up to `verify` are local activities, but for a read on a task queue of its own. The rest are regular. */
export const ACTIVITY = {
  hasAgent: 'backstitch.hasAgent',
  begin: 'backstitch.begin',
  prepare: 'backstitch.prepare',
  think: 'backstitch.think',
  read: 'backstitch.read',
  verify: 'backstitch.verify',
  write: 'backstitch.write',
  preview: 'backstitch.preview',
  record: 'backstitch.record',
  lock: 'backstitch.lock',
  unlock: 'backstitch.unlock',
  checkHolder: 'backstitch.checkHolder',
  onOutcome: 'backstitch.onOutcome',
  notify: 'backstitch.notify',
  load: 'backstitch.load',
  checkReset: 'backstitch.checkReset',
} as const;

/** Takes a decision as plain JSON, and ignores one that it cannot use. */
export const DECISION_SIGNAL = 'manualIntervention';

/** The same, with an answer. */
export const DECISION_UPDATE = 'backstitch.decide';

export const MESSAGE_SIGNAL = 'backstitch.message';

/** Text from the engine for a conversation's model. */
export const NOTICE_SIGNAL = 'backstitch.notice';

/** Needs no handler. It marks in an open run's history that one of its tasks has a late rollback. */
export const ROLLBACK_SIGNAL = 'backstitch.rolledBack';

/** Answers for the operator who asks for a rollback that is waiting to hear whether it is wanted. */
export const ROLLBACK_WANTED_SIGNAL = 'backstitch.rollbackWanted';

/** The type of the workflow that runs an agent's `onOutcome`. */
export const OUTCOME_WORKFLOW = 'backstitch.outcome';

/** The type of the workflow that stands for an open escalation or approval. */
export const QUESTION_WORKFLOW = 'backstitch.question';

/** The type of the workflow that undoes a task after it has ended. */
export const ROLLBACK_WORKFLOW = 'backstitch.rollback';

/** The field of the memo in which each of Backstitch's workflows says what it is about. */
export const MEMO = 'backstitch';

/** These tell the workflows of tasks from the others on a task queue. The last is for the user's own. */
export const STARTED_AS_TASK = { [MEMO]: 'task' };
export const STARTED_AS_DRY_RUN = { ...STARTED_AS_TASK, backstitchDryRun: true };
export const HAS_RUN_A_TASK = { [MEMO]: 'host' };

/** The types of the failures with which a workflow or an update ends. */
export const FAILURE = {
  rolled_back: 'RolledBack',
  partial: 'PartiallyRolledBack',
  refused: 'TaskRefused',
  reset: 'WorkflowReset',
  decisionRefused: 'DecisionRefused',
} as const;

/** No caller can choose such an id, so a dry run never takes the place of a task. */
export const DRY_RUN_PREFIX = 'backstitch.dry-run:';

export const DEFAULT_TASK_QUEUE = 'backstitch';

/** An attempt whose worker has been silent for this long is taken as unknown. */
export const HEARTBEAT_TIMEOUT = 8000;

/** For user code that is not a tool: schemas, `verify`. */
export const HOOK_TIMEOUT = 30_000;

export const MODEL_TIMEOUT = 600_000;
