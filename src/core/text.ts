import { LIMITS } from './limits.js';

export const clip = (text: string, length: number = LIMITS.textLength): string =>
  text.length > length ? `${text.slice(0, length - 1).replace(/[\uD800-\uDBFF]$/, '')}…` : text;

/** JavaScript can throw anything, including things that cannot be turned into text. */
export function messageOf(thrown: unknown, length?: number): string {
  try {
    const message = (thrown as { message?: unknown } | null)?.message;
    if (typeof message === 'string' && message) return clip(message, length);
    const text = String(thrown);
    return clip(text === '[object Object]' ? JSON.stringify(thrown) : text, length);
  } catch {
    return 'an error that cannot be shown';
  }
}

export const stepLabel = ({ step, tool }: { step: number; tool: string }): string => `${tool}, step ${step}`;

/** What a terminal or a browser would act on. */
const UNPRINTABLE = /[\p{Cc}\p{Bidi_Control}\p{Zl}\p{Zp}]/gu;

export const replaceUnprintable = (text: string, by: (mark: string) => string): string => text.replace(UNPRINTABLE, by);

export const oneLine = (text: string): string => replaceUnprintable(text, () => ' ');

export const unicodeEscape = (mark: string): string => `\\u${mark.charCodeAt(0).toString(16).padStart(4, '0')}`;

export const inWords = (name: string): string => name.replaceAll('_', ' ');
