import { createInterface } from 'node:readline/promises';
import { createClient, type TaskClient } from '../client/client.js';
import type { ConnectionOptions } from '../protocol/connection.js';
import { flagsOf } from './connection-options.js';
import { dataConverterInUse } from './data-converter.js';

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
  const tasks = await createClient({ dataConverter: await dataConverterInUse() });
  try {
    return await action({ tasks, json: options.json ?? false, flags: flagsOf(options) });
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
