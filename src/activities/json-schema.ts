import type { JSONSchema7 } from '@ai-sdk/provider';
import { Ajv, type ErrorObject } from 'ajv';
import formats from 'ajv-formats';
import { Ajv2019 } from 'ajv/dist/2019.js';
import { Ajv2020 } from 'ajv/dist/2020.js';
import type { Issue } from '../core/schema.js';

const DIALECTS = { 'draft-06': Ajv, 'draft-07': Ajv, '2019-09': Ajv2019, '2020-12': Ajv2020 };

/** Made on first use, and kept, since each has its own meta-schema to compile. */
const compilers = new Map<string, Ajv>();

function compilerFor(declared = '2020-12'): Ajv {
  const [name, Compiler] = Object.entries(DIALECTS).find(([each]) => declared.includes(each)) ?? [];
  if (!name || !Compiler) throw new Error(`its $schema is none of: ${Object.keys(DIALECTS).join(', ')}`);
  const options = {
    strict: false,
    strictSchema: 'log',
    strictNumbers: true,
    allErrors: true,
    ownProperties: true,
    addUsedSchema: false,
    multipleOfPrecision: 6,
  } as const;
  const compiler = compilers.get(name) ?? formats.default(new Compiler(options));
  compilers.set(name, compiler);
  return compiler;
}

/** Throws for a schema that is not valid. The function that it returns gives undefined for a value that fits. */
export function compileJsonSchema(
  { $schema, ...schema }: JSONSchema7,
  warn: (text: string) => void,
): (value: unknown) => { issues: Issue[] } | undefined {
  const compiler = compilerFor($schema);
  compiler.logger = { log: () => undefined, error: () => undefined, warn: (text) => warn(String(text)) };
  // As `$async`, Ajv would answer with a promise, which reads as a yes.
  const fits = compiler.compile({ ...schema, $async: false });
  return (value) => (fits(value) ? undefined : { issues: (fits.errors ?? []).slice(0, 100).map(issueOf) });
}

function issueOf({ instancePath, message = 'is not valid', params }: ErrorObject): Issue {
  const { allowedValues, allowedValue, additionalProperty } = params as Record<string, unknown>;
  const detail = allowedValues ?? allowedValue ?? additionalProperty;
  return {
    path: segmentsOf(instancePath),
    message: detail === undefined ? message : `${message}: ${JSON.stringify(detail)}`,
  };
}

export const segmentsOf = (pointer: string): string[] =>
  pointer
    .split('/')
    .slice(1)
    .map((part) => part.replaceAll('~1', '/').replaceAll('~0', '~'));
