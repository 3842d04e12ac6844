import type { JSONSchema7 } from '@ai-sdk/provider';
import { Ajv, type ErrorObject } from 'ajv';
import formats from 'ajv-formats';
import { fullFormats } from 'ajv-formats/dist/formats.js';
import { Ajv2019 } from 'ajv/dist/2019.js';
import { Ajv2020 } from 'ajv/dist/2020.js';
import type { Issue } from '../core/schema.js';
import { isRecord } from '../core/values.js';

const DIALECTS = { 'draft-06': Ajv, 'draft-07': Ajv, '2019-09': Ajv2019, '2020-12': Ajv2020 };

/** JavaScript's Unicode mode refuses needless escapes, such as `\_`, which other languages take. */
function regExp(pattern: string, flags: string): RegExp {
  try {
    return new RegExp(pattern, flags);
  } catch {
    return new RegExp(pattern);
  }
}

const OPTIONS = {
  ...{ strict: false, strictNumbers: true, allErrors: true, ownProperties: true, multipleOfPrecision: 6 },
  strictSchema: 'log',
  code: { regExp: Object.assign(regExp, { code: 'regExp' }) },
} as const;

/** Made on first use, and kept, since each has its own meta-schema to compile. */
const compilers = new Map<string, Ajv>();

function compilerFor(declared: string): Ajv {
  const [name, Compiler] = Object.entries(DIALECTS).find(([each]) => declared.includes(each)) ?? [];
  if (!name || !Compiler) throw new Error(`its $schema is none of: ${Object.keys(DIALECTS).join(', ')}`);
  const compiler = compilers.get(name) ?? formats.default(new Compiler(OPTIONS));
  compilers.set(name, compiler);
  return compiler;
}

/** Throws for a schema that is not valid. The function that it returns gives undefined for a value that fits. */
export function compileJsonSchema(
  { $schema, ...given }: JSONSchema7,
  warn: (text: string) => void,
): (value: unknown) => { issues: Issue[] } | undefined {
  const named = new Set<string>();
  let hasOldTuples = false;
  const schema = JSON.parse(JSON.stringify(given), (_, part: unknown) => {
    if (!isRecord(part)) return part;
    if (typeof part.format === 'string') named.add(part.format);
    hasOldTuples ||= Array.isArray(part.items) && part.type === 'array';
    // OpenAPI's keyword, which Ajv takes only beside a type.
    const { nullable, ...rest } = part;
    if (typeof nullable !== 'boolean' || 'type' in part) return part;
    return nullable ? { anyOf: [rest, { type: 'null' }] } : rest;
  }) as JSONSchema7;

  const compiler = compilerFor($schema ?? (hasOldTuples ? 'draft-07' : '2020-12'));
  compiler.logger = { log: () => undefined, error: () => undefined, warn: (text) => warn(String(text)) };
  for (const format of named) {
    if (!(format in fullFormats)) warn(`unknown format "${format}"`);
    if (!Object.hasOwn(compiler.formats, format)) compiler.addFormat(format, true);
  }
  // As `$async`, Ajv would answer with a promise, which reads as a yes.
  const own = { $id: 'input', ...schema, $async: false };
  try {
    const fits = compiler.compile(own);
    return (value) => (fits(value) ? undefined : { issues: (fits.errors ?? []).slice(0, 100).map(issueOf) });
  } finally {
    // Two tools may have one `$id`.
    compiler.removeSchema();
  }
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
