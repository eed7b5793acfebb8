/** A row of the dialog for properties and secrets. */
export interface Entry {
  name: string;
  value: string;
  /** What its value showed at first. Undefined for a row that the user added. */
  stored?: string;
  removed?: boolean;
}

/** Only what the user touched, so that a property that a job stored keeps its type. */
export function changeOf(entries: Entry[]): Record<string, string | null> {
  const change = new Map<string, string | null>();
  for (const { name, value, stored, removed } of entries) {
    if (removed) {
      if (stored !== undefined) {
        change.set(name, null);
      }
    } else if (value !== stored && (name.trim() || value)) {
      if (!name.trim()) {
        throw new Error('A value has no name.');
      }
      if (entries.filter(entry => !entry.removed && entry.name.trim() === name.trim()).length > 1) {
        throw new Error(`The name '${name.trim()}' is used twice. Rename or remove one entry.`);
      }
      // Enter, or a copied line, ends a one-line value with a line break that is not part of it.
      change.set(name.trim(), value.replace(/^([^\n]*)\n+$/, '$1'));
    }
  }
  return Object.fromEntries(change);
}
