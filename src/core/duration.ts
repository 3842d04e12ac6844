import ms from 'ms';

/** Milliseconds, or text such as `'500ms'`, `'30s'`, `'5m'`, `'24h'` or `'7d'`. */
export type Duration = number | `${number}${'ms' | 's' | 'm' | 'h' | 'd'}`;

const TEN_YEARS = 3650 * 24 * 3600 * 1000;

/** Undefined for anything that is not a duration. */
export function millisecondsOf(duration: unknown): number | undefined {
  // Text without a unit is refused: '30' is as likely to mean seconds.
  const value = typeof duration === 'string' && /[a-z]$/i.test(duration) ? ms(duration as ms.StringValue) : duration;
  return typeof value === 'number' && value >= 0 && value <= TEN_YEARS ? Math.ceil(value) : undefined;
}

export const NOT_A_DURATION = "expected milliseconds or text such as '30s', '5m' or '24h', up to ten years";
