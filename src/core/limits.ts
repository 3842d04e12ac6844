const KiB = 1024;

/** Sized so that no payload, workflow task or history can reach a limit of Temporal's. */
export const LIMITS = {
  /** A task's input or output, a call's arguments, a tool's result, a model's reply. */
  valueBytes: 256 * KiB,
  /** A result or a captured state that goes to external storage, and all of them in one workflow run. */
  offloadedBytes: 5 * 1024 * KiB,
  offloadedBytesPerRun: 128 * 1024 * KiB,
  /** No code reads the result of a held call, so only enough is kept to identify it. */
  heldResultBytes: 4 * KiB,
  contextBytes: 16 * KiB,
  errorDetailsBytes: 4 * KiB,
  textLength: 2000,
  nesting: 200,
  steps: 10_000,
  stepsInFlight: 20,
  locksPerCall: 100,
  locksPerTask: 1000,
  resourceLength: 200,
  lockQueue: 1000,
  /** Agents inside agents. */
  nestedDepth: 5,
  /** A tool's summary of its result, and its entities. */
  summaryBytes: 16 * KiB,
  entities: 50,
  /** The secrets that a task remembers from its reads. */
  secrets: 50,
  /** The long results that a model can still page through. */
  pagesBytes: 384 * KiB,
  messageBytes: 64 * KiB,
  messageIdBytes: 128,
  /** How many of a conversation's latest messages are recognised if they are sent again. */
  messageIds: 2000,
  inboxMessages: 200,
  inboxBytes: 256 * KiB,
  /** The state that is carried over continue-as-new. */
  carriedBytes: 1536 * KiB,
} as const;
