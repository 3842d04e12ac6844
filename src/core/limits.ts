const KiB = 1024;

/** Sized so that no payload, workflow task or history can reach a limit of Temporal's. */
export const LIMITS = {
  /** A task's input or output, a call's arguments, a tool's result, a model's reply. */
  valueBytes: 256 * KiB,
  /** No code reads the result of a held call, so only enough is kept to identify it. */
  heldResultBytes: 4 * KiB,
  contextBytes: 16 * KiB,
  errorDetailsBytes: 4 * KiB,
  textLength: 2000,
  nesting: 200,
  steps: 10_000,
  stepsInFlight: 20,
} as const;
