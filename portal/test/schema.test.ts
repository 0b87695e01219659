import assert from 'node:assert/strict';
import { test } from 'node:test';
import { SchemaReader, type Shape } from '../src/catalogue/schema';

/** Describes a schema in lines, down to a depth. */
function outline(root: string, depth = 2): string[] {
  const reader = new SchemaReader(root);
  const summary = ({ type, values, rules }: Shape) => [type, ...values, ...rules.map((rule) => rule.join('='))].filter(Boolean).join(' ');
  const lines = (path: string, schema: string, left: number): string[] => {
    const shape = reader.read(schema);
    const parts = left > 0 ? shape.parts : [];
    return [
      `${path}: ${summary(shape)}`.trim(),
      ...parts.flatMap(({ kind, name, required, schema: inner }) => lines(`${path}.${kind === 'property' ? name : `${kind}(${name})`}${required ? '!' : ''}`, inner, left - 1)),
    ];
  };
  return lines('$', root, depth);
}

const cases: [name: string, schema: string, lines: string[]][] = [
  ['order and large numbers', '{"properties":{"b":{"maximum":9223372036854775807},"1":{"const":1.0}}}', ['$: object', '$.b: maximum=9223372036854775807', '$.1: 1.0']],
  ['a required name without a schema', '{"type":"object","required":["id"]}', ['$: object', '$.id!:']],
  ['boolean schemas', '{"properties":{"a":true,"b":false},"additionalProperties":false}', ['$: object', '$.a:', '$.b: never']],
  ['arrays', '{"type":["array","null"],"items":{"type":["string","null"],"maxLength":3}}', ['$: (string | null)[] | null items.maxLength=3']],
  ['tuples of draft 7', '{"items":[{"type":"number"}]}', ['$: array', '$.item(0): number']],
  ['tuples of 2020-12', '{"type":"array","prefixItems":[{"type":"number"}]}', ['$: array', '$.item(0): number']],
  ['maps', '{"patternProperties":{"^x":{"type":"null"}},"additionalProperties":{"type":"string"}}', ['$:', '$.pattern(^x): null', '$.others(): string']],
  ['alternatives', '{"oneOf":[{"type":"string"},{"enum":[1,2]}]}', ['$:', '$.oneOf(1): string', '$.oneOf(2): 1 2']],
  ['allOf', '{"allOf":[{"properties":{"a":{"type":"string"}}},{"required":["a"],"properties":{"a":{"minLength":1}}}]}', ['$: object', '$.a!: string minLength=1']],
  ['escapes in a reference', '{"$ref":"#/$defs/a~1b%20c+d~0/0","$defs":{"a/b c+d~":[{"type":"string"}]}}', ['$: string']],
  ['a reference that is no pointer', '{"$ref":"#money"}', ['$: $ref="#money"']],
  ['a schema that holds itself', '{"properties":{"next":{"$ref":"#"}}}', ['$: object', '$.next: object', '$.next.next: object']],
  ['a schema that is itself', '{"$ref":"#"}', ['$:']],
  ['an array of itself', '{"type":"array","items":{"$ref":"#"}}', ['$: array[][][][]']],
];

for (const [name, schema, lines] of cases) void test(`a schema is read: ${name}`, () => assert.deepEqual(outline(schema), lines));

void test('any JSON is read without a fault', () => {
  let seed = 1;
  const below = (limit: number) => (seed = (seed * 48_271) % 2_147_483_647) % limit;
  const pick = <T>(choices: T[]) => choices[below(choices.length)];
  const keywords = ['$ref', 'allOf', 'anyOf', 'oneOf', 'items', 'prefixItems', 'properties', 'patternProperties', 'additionalProperties', 'required', 'type', 'enum', 'const', 'title'];
  const leaves = ['#', '#/', '#/items', '#/allOf/0', '#/properties/type', '#/%', 'array', '"\\', 1, true, false, null];
  const value = (depth: number): unknown => {
    const children = () => Array.from({ length: below(4) }, () => value(depth - 1));
    const kind = depth === 0 ? 0 : below(4);
    return kind === 0 ? pick(leaves) : kind === 1 ? children() : Object.fromEntries(children().map((child) => [pick(keywords) ?? '', child]));
  };
  for (let i = 0; i < 3000; i++) {
    const schema = JSON.stringify(value(4), null, below(2));
    assert.doesNotThrow(() => outline(schema), schema);
  }
});
