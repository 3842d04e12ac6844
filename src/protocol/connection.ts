import { loadClientConnectConfig } from '@temporalio/envconfig';
import { messageOf } from '../core/text.js';
import { DEFAULT_TASK_QUEUE } from './names.js';

/** Whatever is left out comes from Temporal's usual settings: `TEMPORAL_*` variables and `temporal.toml`. */
export interface ConnectionOptions {
  /** `host:port`. By default `TEMPORAL_ADDRESS`, or `localhost:7233`. */
  address?: string;
  /** By default `TEMPORAL_NAMESPACE`, or `default`. */
  namespace?: string;
  /** By default `TEMPORAL_TASK_QUEUE`, or `backstitch`. */
  taskQueue?: string;
}

export class ConnectionFailed extends Error {
  override readonly name = 'ConnectionFailed';
}

type Settings = ReturnType<typeof loadClientConnectConfig>['connectionOptions'];

/** How both the client and the worker find Temporal. */
export async function connect<Connection>(
  options: ConnectionOptions,
  open: (settings: Settings) => Promise<Connection>,
) {
  const { connectionOptions, namespace } = loadClientConnectConfig();
  const address = options.address ?? (connectionOptions.address || 'localhost:7233');
  try {
    return {
      connection: await open({ ...connectionOptions, address }),
      namespace: options.namespace ?? (namespace || 'default'),
      taskQueue: options.taskQueue ?? (process.env.TEMPORAL_TASK_QUEUE || DEFAULT_TASK_QUEUE),
    };
  } catch (cause) {
    const advice = 'Start a server there, or set TEMPORAL_ADDRESS.';
    throw new ConnectionFailed(`Cannot reach Temporal at ${address}. ${advice} (${messageOf(cause)})`, { cause });
  }
}
