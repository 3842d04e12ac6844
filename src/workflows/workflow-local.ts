import { getActivator } from '@temporalio/workflow/internal';

/** A variable of which each workflow run has its own, although they all share its module. */
export class WorkflowLocal<T> {
  private readonly values = new WeakMap<object, T>();

  get value(): T | undefined {
    return this.values.get(getActivator());
  }

  set value(value: T) {
    this.values.set(getActivator(), value);
  }
}
