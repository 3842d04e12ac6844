import { clip } from './text.js';

export interface Issue {
  readonly message: string;
  readonly path?: readonly (PropertyKey | { readonly key: PropertyKey })[];
}

type Checked<Output> = { readonly value: Output; readonly issues?: undefined } | { readonly issues: readonly Issue[] };

/** The part of Standard Schema that the engine uses. It keeps zod out of the sandbox unless the user brings it. */
export interface Schema<Output, Input = unknown> {
  readonly '~standard': {
    readonly types?: { readonly input: Input };
    readonly validate: (value: unknown) => Checked<Output> | Promise<Checked<Output>>;
  };
}

const MAX_ISSUES = 10;

export function describeIssues(issues: readonly Issue[]): string {
  const described = issues.slice(0, MAX_ISSUES).map(({ path = [], message }) => {
    const field = path.map((part) => String(typeof part === 'object' ? part.key : part)).join('.');
    // Zod's prefix would double that of the message around it.
    const problem = message.replace(/^Invalid input: /, '');
    return field ? `${field}: ${problem}` : problem;
  });
  if (issues.length > MAX_ISSUES) described.push(`and ${issues.length - MAX_ISSUES} more`);
  return clip(described.join('; '));
}
