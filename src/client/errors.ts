import type { TaskStatus } from './status.js';

/** The task never began, and nothing was written: the agent is unknown, or the input or context is invalid. */
export class TaskRefused extends Error {
  override readonly name = 'TaskRefused';
}

/** The id belongs to a task that was started with something else. */
export class TaskConflict extends Error {
  override readonly name = 'TaskConflict';
}

export class TaskNotFound extends Error {
  override readonly name = 'TaskNotFound';
}

/** The decision changed nothing. */
export class DecisionRefused extends Error {
  override readonly name = 'DecisionRefused';
}

/** The workflow was ended from outside, so the task has no outcome and its writes were not undone. */
export class TaskInterrupted extends Error {
  override readonly name = 'TaskInterrupted';

  constructor(
    message: string,
    readonly status: TaskStatus,
  ) {
    super(message);
  }
}

/** The conversation was cancelled, terminated or silent for too long, and takes no more messages. */
export class ConversationEnded extends Error {
  override readonly name = 'ConversationEnded';
}

/** No rollback was started. */
export class RollbackRefused extends Error {
  override readonly name = 'RollbackRefused';
}

/** No worker answered. Temporal has the decision, and it is used when one does, unless another came first. */
export class DecisionPending extends Error {
  override readonly name = 'DecisionPending';
}
