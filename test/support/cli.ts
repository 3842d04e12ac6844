import { execFile } from 'node:child_process';
import { resolve } from 'node:path';

export const MAIN = resolve('dist/cli/main.js');

/** Never throws for an exit code. */
export const execute = (file, args, { env, ...options } = {}) =>
  new Promise((done) =>
    execFile(file, args, { env: { ...process.env, npm_command: '', ...env }, ...options }, (error, out, errors) =>
      done({
        code: error ? (error.code ?? error.signal) : 0,
        out,
        errors,
        lines: () =>
          out
            .trim()
            .split('\n')
            .map((line) => JSON.parse(line)),
      }),
    ),
  );

export const cliWith =
  (env) =>
  (...args) =>
    execute(process.execPath, [MAIN, ...args], { env });
