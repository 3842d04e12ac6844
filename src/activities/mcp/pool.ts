import type { ClientOptions } from '@modelcontextprotocol/client';
import { asJsonText } from '../../core/readable.js';
import { messageOf } from '../../core/text.js';
import type { Context } from '../../core/types.js';
import { isRefusal, Unavailable } from '../errors.js';
import { Connection } from './connection.js';
import { checkSettings, type HttpSettings, type Settings } from './settings.js';

const IDLE_TIME = 5 * 60_000;

/** The connections to one server: that of its own settings, and one for each set that callers differ by. */
export class Pool {
  readonly main: Connection;
  private readonly byCaller = new Map<string, { connection: Connection; idle: NodeJS.Timeout }>();

  constructor(
    private readonly settings: Settings,
    private readonly perContext?: (context: Context) => unknown,
    private readonly clientOptions?: ClientOptions,
  ) {
    this.main = new Connection(settings, clientOptions);
  }

  async connectionFor(context: Context): Promise<Connection> {
    if (!this.perContext) return this.main;
    let settings: Settings;
    try {
      const own = await this.perContext(context);
      // Or a tenant that was not found would act with the server's own credentials.
      if (!own) throw new Error('it returned nothing');
      settings = checkSettings({ ...inheritedBy(own, this.settings), ...own });
    } catch (cause) {
      throw isRefusal(cause)
        ? cause
        : new Unavailable(`Not sent: \`perContext\` failed (${messageOf(cause)}).`, { cause });
    }

    // An `authProvider` cannot be compared by its fields.
    const id = asJsonText([{ ...settings, authProvider: undefined }, 'authProvider' in settings && context]);
    const connection = this.byCaller.get(id)?.connection ?? new Connection(settings, this.clientOptions);
    clearTimeout(this.byCaller.get(id)?.idle);
    const idle = setTimeout(() => void this.drop(id), IDLE_TIME).unref();
    this.byCaller.set(id, { connection, idle });
    return connection;
  }

  async close(): Promise<void> {
    await Promise.all([this.main.close(), ...[...this.byCaller.keys()].map((id) => this.drop(id))]);
  }

  private async drop(id: string): Promise<void> {
    const { connection, idle } = this.byCaller.get(id) ?? {};
    clearTimeout(idle);
    this.byCaller.delete(id);
    await connection?.close();
  }
}

/** The server's own credential must neither stand in for a caller's, nor go to a caller's host. */
function inheritedBy(own: Partial<HttpSettings>, settings: Settings): Settings {
  if (!('url' in settings)) return settings;
  const { name, url } = settings;
  const isElsewhere = own.url !== undefined && new URL(own.url).origin !== new URL(url).origin;
  return isElsewhere || own.headers || own.authProvider ? { name, url } : settings;
}
