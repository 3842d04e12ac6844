import { Client, SdkError, SdkErrorCode, type ClientOptions } from '@modelcontextprotocol/client';
import { messageOf } from '../../core/text.js';
import { Unavailable } from '../errors.js';
import { withTimeLimit } from '../time-limit.js';
import { labelOf, redactorFor, transportFor, type Settings } from './settings.js';

/** A server may have to be downloaded before it starts. */
export const START_TIMEOUT = 60_000;

const PING_TIMEOUT = 3000;

/** After a call has timed out. To end a server that is only slow could lose what it holds. */
export const isHung = (client: Client): Promise<boolean> =>
  client.ping({ timeout: PING_TIMEOUT }).then(
    () => false,
    (error: unknown) => error instanceof SdkError && error.code === SdkErrorCode.RequestTimeout,
  );

interface Session {
  client: Client;
  ready: Promise<void>;
  users: Set<Promise<unknown>>;
}

/** One set of settings, and the session that is open with them. It connects on demand, and never sends anything again. */
export class Connection {
  readonly label: string;
  readonly redactor;
  private session?: Session;
  private readonly closing = new Set<Promise<unknown>>();

  constructor(
    private readonly settings: Settings,
    private readonly clientOptions?: ClientOptions,
  ) {
    this.label = labelOf(settings);
    this.redactor = redactorFor(settings);
  }

  /** It throws `Unavailable` if there is no session after `patience`. `action` gets a way to give up on the session. */
  async use<T>(patience: number, action: (client: Client, retire: () => void) => Promise<T>): Promise<T> {
    const session = (this.session ??= this.open());
    const work = withTimeLimit(patience, undefined, () => session.ready).then(
      () => action(session.client, () => this.retire(session)),
      (error: unknown) => {
        const { cause = error } = error as { cause?: unknown };
        const hint = 'command' in this.settings ? '. Its standard error may say why.' : '';
        throw new Unavailable(`${this.label} could not be reached: ${this.redactor.text(messageOf(cause))}${hint}`);
      },
    );
    session.users.add(work);
    try {
      return await work;
    } finally {
      session.users.delete(work);
    }
  }

  /** Calls in flight finish first. */
  async close(): Promise<void> {
    if (this.session) this.retire(this.session);
    await Promise.all(this.closing);
  }

  private open(): Session {
    const client = new Client({ name: 'backstitch', version: '1' }, this.clientOptions);
    const connect = async () => client.connect(transportFor(this.settings, this.redactor), { timeout: START_TIMEOUT });
    const session: Session = { client, ready: connect(), users: new Set() };
    client.onclose = () => this.retire(session);
    session.ready.catch(() => this.retire(session));
    return session;
  }

  private retire(session: Session): void {
    if (this.session !== session) return;
    this.session = undefined;
    const closed: Promise<unknown> = Promise.allSettled(session.users)
      .then(() => session.client.close())
      .catch(() => undefined)
      .then(() => this.closing.delete(closed));
    this.closing.add(closed);
  }
}
