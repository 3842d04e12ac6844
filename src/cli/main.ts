#!/usr/bin/env node
import { CommanderError } from 'commander';
import { oneLine } from '../core/display.js';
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
    const { message, cause } = error as Error & { cause?: { details?: string } };
    // Temporal's client keeps the server's own words in the cause.
    const details = typeof cause?.details === 'string' && !message.includes(cause.details) ? ` (${cause.details})` : '';
    console.error(`error: ${`${message}${details}`.split('\n').map(oneLine).join('\n')}`);
    process.exitCode = EXIT.failed;
  }
}
