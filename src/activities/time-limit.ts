/**
 * Runs `action` with a signal that fires at the limit, and rejects then whether or not the action heeds it.
 * `outer` ends it early in the same way.
 */
export async function withTimeLimit<T>(
  milliseconds: number,
  outer: AbortSignal | undefined,
  action: (signal: AbortSignal) => T | PromiseLike<T>,
): Promise<T> {
  outer?.throwIfAborted();
  const controller = new AbortController();
  let abort: (reason: Error) => void;
  const aborted = new Promise<never>((_, reject) => {
    abort = (reason) => {
      reject(reason);
      controller.abort(reason);
    };
  });
  const onOuter = () => abort(new Error('The worker stopped waiting for it.'));
  const timer = setTimeout(() => abort(new Error('It did not finish within its time limit.')), milliseconds);
  outer?.addEventListener('abort', onOuter);
  try {
    return await Promise.race([aborted, action(controller.signal)]);
  } finally {
    clearTimeout(timer);
    outer?.removeEventListener('abort', onOuter);
  }
}
