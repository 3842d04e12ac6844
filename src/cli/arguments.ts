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

export function port(text: string): number {
  if (!/^\d{1,5}$/.test(text) || Number(text) > 65_535)
    throw new InvalidArgumentError('It has to be a port, or 0 for any free one.');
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

/** Separated by commas, or given again. */
export const names = (text: string, earlier: string[] = []): string[] => [
  ...earlier,
  ...text.split(/[\s,]+/).filter(Boolean),
];

export function pattern(text: string): RegExp {
  try {
    return new RegExp(text, 'i');
  } catch (error) {
    throw new InvalidArgumentError(`${messageOf(error)}.`);
  }
}

export function share(text: string): number {
  const value = /^[\d.]+%?$/.test(text) ? Number(text.replace('%', 'e-2')) : NaN;
  if (!(value <= 1)) throw new InvalidArgumentError('It has to be from 0 to 1, or a percentage such as 95%.');
  return value;
}
