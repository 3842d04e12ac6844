/** Of the user's workflow file. */
let exported: Record<string, unknown> = {};

export function setExports(theirs: object): void {
  exported = theirs as typeof exported;
}

export const exportNamed = (name: string): unknown => exported[name];
