import { InvalidArgumentError } from 'commander';
import { millisecondsOf } from '../core/duration.js';
import { parseExactly } from '../core/exact-json.js';
import { messageOf } from '../core/text.js';

export function json(text: string): unknown {
  try {
    return parseExactly(text);
  } catch (error) {
    throw new InvalidArgumentError(`It is not usable JSON (${messageOf(error)}).`);
  }
}

export function duration(text: string): number {
  const milliseconds = millisecondsOf(text);
  if (milliseconds === undefined) throw new InvalidArgumentError('It has to be a time such as 30s, 5m or 24h.');
  return milliseconds;
}

export function count(text: string): number {
  if (!/^[1-9]\d{0,8}$/.test(text)) throw new InvalidArgumentError('It has to be a whole number above 0.');
  return Number(text);
}

export function label(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, name, value = ''] = /^([a-z][\w-]*)=([^]*)$/i.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError('It has to be name=value, such as tenant=acme.');
  if (Object.hasOwn(earlier, name)) throw new InvalidArgumentError(`A task has only one ${name}.`);
  return { ...earlier, [name]: value };
}

/** The placeholder of a pasted command is no reason. */
export function reason(text: string): string {
  if (!/[\p{L}\p{N}]/u.test(text)) throw new InvalidArgumentError('Say why, in words. It is kept in the audit trail.');
  return text;
}
