import { print, printJson } from '../output.js';
import type { Session } from '../session.js';

export async function setup({ tasks, json }: Session): Promise<void> {
  const registered = await tasks.setUp();
  if (json) return printJson({ namespace: tasks.namespace, registered });
  return print(
    registered.length === 0
      ? `Namespace ${tasks.namespace} is set up already.`
      : `Registered ${registered.join(' and ')} in namespace ${tasks.namespace}. Workers use them for new tasks within 30 seconds.`,
  );
}
