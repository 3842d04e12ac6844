/**
 * For the Web UI's Call Stack tab, the SDK formats the stack of a `new Error()` at every promise, which is about half of
 * a task's time in the sandbox, and it has no switch for that. A task's page says more, so in a workflow that is only a
 * task or a lock, an `Error` with no message gets no stack. Each workflow has globals of its own.
 */
export function skipPromiseStacks(): void {
  globalThis.Error = new Proxy(Error, {
    construct: (real, args, made) =>
      (args.length === 0 && made === Error
        ? Object.create(real.prototype)
        : Reflect.construct(real, args, made)) as Error,
  });
}
