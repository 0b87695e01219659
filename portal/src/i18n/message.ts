/** A message in each language. `{name}` is a placeholder, and in "one | many" the value `count` picks the form. */
export type Message = readonly [en: string, ptBR: string, es: string];

export type Messages = Record<string, Message>;
