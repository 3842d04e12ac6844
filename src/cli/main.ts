#!/usr/bin/env node
import { CommanderError } from 'commander';
import { oneLine } from '../core/text.js';
import { EXIT } from './exit-codes.js';
import { program } from './program.js';

// As when the output is piped to `head`.
process.stdout.on('error', (error: NodeJS.ErrnoException) =>
  process.exit(error.code === 'EPIPE' ? EXIT.ok : EXIT.failed),
);

try {
  await program.parseAsync();
} catch (error) {
  if (error instanceof CommanderError) process.exitCode = error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  else {
    const { name, message, details, cause } = error as Error & { details?: unknown; cause?: { details?: unknown } };
    // An error of Temporal's client has the server's own words there.
    const said = [details, name === 'ServiceError' && cause?.details].find((text) => typeof text === 'string');
    console.error(`error: ${(said ? `Temporal answered: ${said}` : message).split('\n').map(oneLine).join('\n')}`);
    process.exitCode = name === 'DecisionPending' ? EXIT.running : EXIT.failed;
  }
}
