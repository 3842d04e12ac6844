import { createInterface } from 'node:readline/promises';
import { createClient, type TaskClient } from '../client/client.js';
import { shellWord } from '../protocol/instructions.js';
import type { ConnectionOptions } from '../protocol/connection.js';

export interface GlobalOptions extends ConnectionOptions {
  json?: boolean;
}

export interface Session {
  tasks: TaskClient;
  json: boolean;
  /** The connection options that were given, for the commands that are printed. */
  flags: string;
}

export async function inSession<T>(options: GlobalOptions, action: (session: Session) => Promise<T>): Promise<T> {
  const { address, namespace, taskQueue, json = false } = options;
  const tasks = await createClient({ address, namespace, taskQueue });
  const flags = Object.entries({ address, namespace }).flatMap(([name, value]) =>
    value ? `--${name} ${shellWord(value)}` : [],
  );
  try {
    return await action({ tasks, json, flags: flags.join(' ') });
  } finally {
    await tasks.close();
  }
}

/** Only a person at a terminal can be asked. */
export async function confirmed(question: string, yes: boolean | undefined): Promise<boolean> {
  if (yes || !process.stdin.isTTY) return yes ?? false;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  try {
    return /^y(es)?$/i.test((await terminal.question(`${question} [y/N] `)).trim());
  } finally {
    terminal.close();
  }
}
