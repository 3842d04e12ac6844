import type { JSONSchema7 } from '@ai-sdk/provider';
import { clip } from '../core/text.js';
import { isRecord } from '../core/values.js';
import { parseExactly } from '../core/exact-json.js';
import { segmentsOf } from './json-schema.js';

/** Fields that models add to explain themselves. */
const COMMENTARY = /^_?(comments?|notes?|reason(ing)?|rationale|explanation|justification|thoughts?)$/i;

/** A thousand in some countries, and one in others. */
const AMBIGUOUS_NUMBER = /^\s*-?[1-9]\d{0,2}\.\d{3}\s*$/;

const typeOf = (value: unknown) => (value === null ? 'null' : Array.isArray(value) ? 'array' : typeof value);

function takesTypeOf({ type }: JSONSchema7, value: unknown): boolean {
  return (
    type === undefined ||
    [type].flat().some((name) => name === typeOf(value) || (name === 'integer' && Number.isInteger(value)))
  );
}

const choicesOf = (schema: JSONSchema7) => schema.enum ?? (schema.const === undefined ? undefined : [schema.const]);

const MORE_FIELDS = [
  'patternProperties',
  'unevaluatedProperties',
  '$ref',
  'allOf',
  'anyOf',
  'oneOf',
  'if',
  'dependencies',
  'dependentSchemas',
];

const listsAllFields = (schema: JSONSchema7) =>
  schema.properties !== undefined && !MORE_FIELDS.some((keyword) => keyword in schema);

/** Where it is not known which object was meant, nothing is mended, but a field that none of them has is still caught. */
function fieldsOfAny(options: JSONSchema7[]): JSONSchema7 | undefined {
  if (!options.every((option) => listsAllFields(option) && !option.additionalProperties)) return undefined;
  const names = options.flatMap(({ properties = {} }) => Object.keys(properties));
  return { properties: Object.fromEntries(names.map((name) => [name, true])) };
}

/**
 * Puts right the slips in a model's arguments that have only one possible meaning, as the schema that it was shown
 * directs. Everything else is left for validation to report. It throws for a field that could be neither used nor
 * safely dropped.
 */
export class Mender {
  readonly mended: string[] = [];

  constructor(
    private readonly root: JSONSchema7,
    /** A read can be repeated at no cost, so more may be dropped from it. */
    private readonly isRead: boolean,
  ) {}

  mend(value: unknown, schema: JSONSchema7 = this.root, path = ''): unknown {
    const options = this.optionsOf(schema);
    if (typeof value === 'string') value = this.mendText(value, options, path || 'the arguments');
    // A schema that coerces would read "no" as true, and "" as 0.
    const types = options.flatMap(({ type = 'any' }) => type).map((type) => (type === 'integer' ? 'number' : type));
    if (types.every((type) => ['boolean', 'number', 'null'].includes(type)) && !types.includes(typeOf(value))) {
      throw new Error(`${path}: expected ${types.join(' or ')}, and got ${clip(JSON.stringify(value), 100)}`);
    }

    const ofType = options.filter((option) => takesTypeOf(option, value));
    const fitting = ofType.length > 1 ? ofType.filter((option) => this.agreesOnTags(option, value)) : ofType;
    const only = fitting.length > 1 ? fieldsOfAny(fitting) : fitting[0];
    if (!only) return value;
    if (isRecord(value)) return this.mendObject(value, only, path);
    if (!Array.isArray(value)) return value;
    return value.map((item, index) => {
      const { prefixItems } = only as { prefixItems?: unknown[] };
      const itemSchema = prefixItems?.[index] ?? (Array.isArray(only.items) ? only.items[index] : only.items);
      return isRecord(itemSchema) ? this.mend(item, itemSchema, `${path}.${index}`) : (item as unknown);
    });
  }

  private mendText(text: string, options: JSONSchema7[], path: string): unknown {
    const asText = options.filter((option) => takesTypeOf(option, text));
    if (asText.some((option) => choicesOf(option)?.includes(text) ?? true)) return text;

    const alike = new Set(
      asText
        .flatMap((option) => choicesOf(option) ?? [])
        .filter((choice) => typeof choice === 'string' && choice.toLowerCase() === text.toLowerCase()),
    );
    if (alike.size === 1) return this.note([...alike][0], `${path}: letter case`);
    try {
      const parsed = parseExactly(/^(true|false)$/i.test(text) ? text.toLowerCase() : text);
      const fits = typeof parsed !== 'string' && options.some((option) => takesTypeOf(option, parsed));
      return fits && !AMBIGUOUS_NUMBER.test(text) ? this.note(parsed, `${path}: unquoted`) : text;
    } catch {
      return text;
    }
  }

  private mendObject(value: Record<string, unknown>, schema: JSONSchema7, path: string): unknown {
    const { properties = {}, required = [], additionalProperties: rest } = schema;
    // While one of the tool's own fields is missing, an extra one may have been meant as that.
    const allGiven = Object.keys(properties).every((name) => Object.hasOwn(value, name));
    const isFreeForm = path !== '' && rest !== false && Object.keys(properties).length === 0;
    const fields = Object.entries(value).flatMap(([name, field]): [string, unknown][] => {
      const at = path ? `${path}.${name}` : name;
      const declared = Object.hasOwn(properties, name) ? properties[name] : !schema.patternProperties && rest;
      if (!declared && listsAllFields(schema) && !isFreeForm) {
        const isCommentary = COMMENTARY.test(name) && typeof field === 'string';
        const harmless =
          field === null || field === '' || (this.isRead ? allGiven || isCommentary : allGiven && isCommentary);
        if (harmless) return this.note([], `${clip(at, 100)}: no such field, dropped`);
        throw new Error(
          `${clip(at, 100)}: there is no such field. The fields are: ${Object.keys(properties).join(', ') || 'none'}`,
        );
      }
      if (!isRecord(declared)) return [[name, field]];
      const optional = Object.hasOwn(properties, name) && !required.includes(name);
      if (field === null && optional && !this.optionsOf(declared).some((option) => takesTypeOf(option, null))) {
        return this.note([], `${at}: null, read as absent`);
      }
      return [[name, this.mend(field, declared, at)]];
    });
    return Object.fromEntries(fields);
  }

  /** Tells the members of a discriminated union apart. */
  private agreesOnTags({ properties = {} }: JSONSchema7, value: unknown): boolean {
    return Object.entries(properties).every(([name, property]) => {
      const tag = isRecord(property) ? property.const : undefined;
      return (
        tag === undefined ||
        !isRecord(value) ||
        value[name] === undefined ||
        JSON.stringify(value[name])?.toLowerCase() === JSON.stringify(tag).toLowerCase()
      );
    });
  }

  private optionsOf(schema: JSONSchema7): JSONSchema7[] {
    const { $ref, anyOf, oneOf, allOf } = schema;
    const inside = (part: unknown, name: string) => (Object(part) as Record<string, unknown>)[name];
    const target = $ref && /^#(\/|$)/.test($ref) && segmentsOf($ref).reduce(inside, this.root);
    // Beside fields of its own, a combination only adds rules.
    const combined = schema.properties ? undefined : (anyOf ?? oneOf ?? allOf);
    const members = isRecord(target) && !schema.properties ? [target] : combined;
    const options = members?.flatMap((member) => this.optionsOf(typeof member === 'object' ? member : {})) ?? [schema];
    return 'nullable' in schema && schema.nullable ? [...options, { type: 'null' }] : options;
  }

  private note<T>(value: T, what: string): T {
    if (this.mended.length < 20) this.mended.push(what);
    return value;
  }
}
