import type { TLSConfig } from '@temporalio/client';
import { loadClientConfigProfile, toClientOptions } from '@temporalio/envconfig';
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
  /** By default `TEMPORAL_API_KEY`. It turns TLS on. */
  apiKey?: string;
  /** By default from the `TEMPORAL_TLS*` variables. */
  tls?: TLSConfig | boolean;
  /** Of `temporal.toml`. By default `TEMPORAL_PROFILE`, or `default`. */
  profile?: string;
}

export class ConnectionFailed extends Error {
  override readonly name = 'ConnectionFailed';
}

type Settings = Pick<ConnectionOptions, 'address' | 'apiKey' | 'tls'> & { metadata?: Record<string, string> };

/** Without the empty ones, which is how Compose passes a variable that is not set. */
export const environment = () =>
  Object.fromEntries(Object.entries(process.env).filter(([, value]) => value)) as Record<string, string>;

export function settingsOf(options: ConnectionOptions): { settings: Settings; namespace: string; taskQueue: string } {
  try {
    const profile = loadClientConfigProfile({ profile: options.profile, overrideEnvVars: environment() });
    if (!profile.tls?.clientCert !== !profile.tls?.clientKey)
      throw new Error('mTLS needs both a certificate and its key');
    const { connectionOptions, namespace } = toClientOptions(profile);
    const given = connectionOptions as Settings;
    const { address = given.address, apiKey = given.apiKey, tls = given.tls } = options;
    return {
      settings: { address, apiKey, tls, metadata: given.metadata },
      namespace: options.namespace ?? (namespace || 'default'),
      taskQueue: taskQueueOf(options),
    };
  } catch (cause) {
    // Only the first line: a parser goes on to quote the file, which may hold a key.
    throw new ConnectionFailed(`Temporal's settings are not usable: ${messageOf(cause).split('\n')[0]}`);
  }
}

export const taskQueueOf = ({ taskQueue }: ConnectionOptions): string =>
  taskQueue ?? (process.env.TEMPORAL_TASK_QUEUE || DEFAULT_TASK_QUEUE);

/** How both the client and the worker find Temporal. */
export async function connect<Connection>(
  options: ConnectionOptions,
  open: (settings: Settings) => Promise<Connection>,
) {
  const { settings, ...place } = settingsOf(options);
  const address = settings.address || 'localhost:7233';
  try {
    return { connection: await open({ ...settings, address }), ...place };
  } catch (cause) {
    const advice =
      (settings.tls ?? settings.apiKey)
        ? 'Check the address, the TLS settings and the API key.'
        : 'Start a server there, or set TEMPORAL_ADDRESS.';
    const said = messageOf((cause as Error).cause ?? cause);
    // A worker's error is the dump of a Rust value, with the operating system's words at its core.
    const why = /Os \{.*message: "([^"]+)"/.exec(said)?.[1] ?? said;
    throw new ConnectionFailed(`Cannot reach Temporal at ${address}. ${advice} (${why})`, { cause });
  }
}
