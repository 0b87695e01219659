import { useEffect } from 'preact/hooks';
import { Store, useStore } from '../app/store';

/** Null stands for something that has no name, or is gone. */
type Name = string | null;

type Entries = readonly (readonly [id: string, name: Name])[];

/** Look-ups run one at a time, so that a busy list leaves most of the token's rate to what the user asks for. */
let lookUps = Promise.resolve();

/** The names of things that lists give by their id only. */
export class Names {
  readonly known = new Store<ReadonlyMap<string, Name>>(new Map());
  #listed: Promise<void> | undefined;

  /** `list` is asked once, which is enough for most callers. `find` is asked about each id that it leaves out. */
  constructor(
    private readonly list: () => Promise<Entries>,
    private readonly find: (id: string) => Promise<Name>,
  ) {}

  note(entries: Entries): void {
    const changed = entries.filter(([id, name]) => this.known.value.get(id) !== name);
    if (changed.length) this.known.set(new Map([...this.known.value, ...changed]));
  }

  /** A failure leaves the name unknown. */
  async lookUp(id: string): Promise<void> {
    await (this.#listed ??= this.list().then((entries) => this.note(entries), () => undefined));
    if (!this.known.value.has(id)) await this.find(id).then((name) => this.note([[id, name]]), () => undefined);
  }
}

/** Returns undefined until the name is known. */
export function useName(names: Names, id: string): Name | undefined {
  const name = useStore(names.known).get(id);
  useEffect(() => {
    let shown = true;
    if (name === undefined) lookUps = lookUps.then(() => (shown ? names.lookUp(id) : undefined));
    return () => void (shown = false);
  }, [names, id, name]);
  return name;
}
