import { LIMITS } from './limits.js';
import { isRecord, sizeOf } from './values.js';

/** Why a message cannot be taken, or undefined if it can. */
export function objectionToLetter(letter: unknown): string | undefined {
  const { id, text, confirm } = isRecord(letter) ? letter : {};
  if (typeof id !== 'string' || !id || sizeOf(id) - 2 > LIMITS.messageIdBytes) {
    return `it needs a messageId of 1 to ${LIMITS.messageIdBytes} bytes`;
  }
  if (sizeOf(letter) > LIMITS.messageBytes) return `it is over the limit of ${LIMITS.messageBytes} bytes`;
  const hasText = typeof text === 'string' && text.trim() !== '' && confirm === undefined;
  const confirms = isRecord(confirm) && typeof confirm.id === 'string' && typeof confirm.confirmed === 'boolean';
  return hasText || (confirms && text === undefined)
    ? undefined
    : 'it needs either some text, or confirm: { id, confirmed }';
}
