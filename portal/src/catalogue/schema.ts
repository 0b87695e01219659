import { itemsOf, membersOf, stringOf } from '../json/scan';

// A schema is read as text, which keeps its properties in order and its numbers exact. One level is read
// at a time, so a schema that refers to itself costs only as much as is opened.

export interface Part {
  kind: 'property' | 'pattern' | 'others' | 'item' | 'oneOf' | 'anyOf';
  /** A property's name or pattern, or the number of an item or an alternative. */
  name: string;
  required: boolean;
  schema: string;
}

export interface Shape {
  /** Such as `string | null` or `object[]`; empty if any value will do. */
  type: string;
  description: string | undefined;
  deprecated: boolean;
  /** The JSON text of each allowed value, if they are listed. */
  values: string[];
  /** Other keywords, with their JSON text. */
  rules: [keyword: string, value: string][];
  parts: Part[];
}

type Keywords = Map<string, string>;

/** So many schemas are merged into one at most, and arrays of arrays are followed so deep. */
const maxMerged = 32;
const maxArrayDepth = 4;

const ruleKeywords = [
  'format', 'pattern', 'minimum', 'exclusiveMinimum', 'maximum', 'exclusiveMaximum', 'multipleOf', 'minLength', 'maxLength',
  'minItems', 'maxItems', 'uniqueItems', 'minProperties', 'maxProperties', 'contentMediaType', 'contentEncoding', 'default', 'examples',
];

/** Reads the schemas inside one document. */
export class SchemaReader {
  readonly #members = new Map<string, Keywords>();

  constructor(readonly root: string) {}

  #membersOf(text = ''): Keywords {
    const members = this.#members.get(text) ?? membersOf(text);
    this.#members.set(text, members);
    return members;
  }

  /** Follows a JSON Pointer in a fragment. Any other reference is shown as it is. */
  #resolve(reference: string): string | undefined {
    if (reference !== '#' && !reference.startsWith('#/')) return undefined;
    let text: string | undefined = this.root;
    for (const step of reference.split('/').slice(1)) {
      const name = (new URLSearchParams(`=${step.replaceAll('+', '%2B').replaceAll('&', '%26')}`).get('') ?? '').replaceAll('~1', '/').replaceAll('~0', '~');
      text = text?.startsWith('[') ? itemsOf(text)[Number(name)] : this.#membersOf(text).get(name);
    }
    return text;
  }

  /** Returns a schema and those that apply with it, through `$ref` and `allOf`. */
  #applying(schema: string): Keywords[] {
    const texts = new Set([schema]);
    for (const text of texts) {
      const keywords = this.#membersOf(text);
      for (const other of [this.#resolve(stringOf(keywords.get('$ref')) ?? ''), ...itemsOf(keywords.get('allOf'))]) {
        if (other !== undefined && texts.size < maxMerged) texts.add(other);
      }
    }
    return [...texts].map((text) => this.#membersOf(text));
  }

  #partsOf(all: Keywords[]): Part[] {
    const each = (keyword: string) => all.flatMap((keywords) => keywords.get(keyword) ?? []);
    const required = new Set(each('required').flatMap((names) => itemsOf(names).flatMap((name) => stringOf(name) ?? [])));
    const properties = new Map<string, string>();
    for (const [name, schema] of each('properties').flatMap((text) => [...this.#membersOf(text)])) {
      const earlier = properties.get(name);
      properties.set(name, earlier ? `{"allOf":[${earlier},${schema}]}` : schema);
    }
    for (const name of required) properties.set(name, properties.get(name) ?? 'true');

    const part = (kind: Part['kind'], name: string, schema: string): Part => ({ kind, name, schema, required: kind === 'property' && required.has(name) });
    const numbered = (kind: Part['kind'], lists: string[], first: number) => lists.flatMap(itemsOf).map((schema, i) => part(kind, String(first + i), schema));
    return [
      ...[...properties].map(([name, schema]) => part('property', name, schema)),
      ...each('patternProperties').flatMap((text) => [...this.#membersOf(text)].map(([pattern, schema]) => part('pattern', pattern, schema))),
      ...each('additionalProperties').filter((schema) => this.#membersOf(schema).size > 0).map((schema) => part('others', '', schema)),
      // Draft 7 writes prefixItems as a list under items.
      ...numbered('item', [...each('prefixItems'), ...each('items')], 0),
      ...numbered('oneOf', each('oneOf'), 1),
      ...numbered('anyOf', each('anyOf'), 1),
    ];
  }

  read(schema: string, arrayDepth = 0): Shape {
    const all = this.#applying(schema);
    const get = (keyword: string) => all.find((keywords) => keywords.has(keyword))?.get(keyword);
    const [type, items, constant, reference] = [get('type'), get('items'), get('const'), stringOf(get('$ref'))];
    const item = items?.startsWith('{') && arrayDepth < maxArrayDepth ? this.read(items, arrayDepth + 1) : undefined;

    const named = [type, ...itemsOf(type)].flatMap((name) => stringOf(name) ?? []);
    const types = named.length ? named : schema === 'false' ? ['never'] : get('properties') ? ['object'] : items ? ['array'] : [];
    const arrayType = !item?.type ? 'array' : item.type.includes('|') ? `(${item.type})[]` : `${item.type}[]`;
    const rules = ruleKeywords.flatMap((keyword): Shape['rules'] => {
      const value = get(keyword);
      return value === undefined ? [] : [[keyword, value]];
    });
    if (reference && this.#resolve(reference) === undefined) rules.push(['$ref', JSON.stringify(reference)]);
    return {
      type: types.map((name) => (name === 'array' ? arrayType : name)).join(' | '),
      description: stringOf(get('description')) ?? stringOf(get('title')) ?? item?.description,
      deprecated: get('deprecated') === 'true',
      values: constant === undefined ? [...itemsOf(get('enum')), ...(item?.values ?? [])] : [constant],
      rules: [...rules, ...(item?.rules ?? []).map(([keyword, value]): [string, string] => [`items.${keyword}`, value])],
      parts: [...this.#partsOf(all), ...(item?.parts ?? [])],
    };
  }
}
