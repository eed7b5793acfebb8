const { rawJSON } = JSON as { rawJSON?: (text: string) => unknown };

/** The fields that hold a run's values. The browser displays these and sends them back, but never computes with them. */
const VALUE_FIELDS = new Set(['params', 'arguments', 'each', 'item']);
const LARGE_INTEGER = /(?<![\w.])\d{16}/;
const WHOLE_FLOAT = /\d\.0+\b|\d[eE][-+]?\d+\s*[,\]}]/;

/**
 * As `JSON.parse`, but `JSON.stringify` restores the numbers that JavaScript would change:
 * an integer above 2^53 anywhere, and a whole float such as 2.0 inside `VALUE_FIELDS`.
 */
export function parseJson(text: string): unknown {
  if (!rawJSON || !(LARGE_INTEGER.test(text) || WHOLE_FLOAT.test(text))) {
    return JSON.parse(text);
  }
  // A reviver does not know its path, and visits a field after its contents.
  const floatSources = new WeakMap<object, Record<string, unknown>>();
  function restoreFloats(container: unknown): void {
    if (typeof container === 'object' && container !== null) {
      Object.values(container).forEach(restoreFloats);
      Object.assign(container, floatSources.get(container));
    }
  }
  function revive(this: object, key: string, value: unknown, context?: { source?: string }) {
    const source = context?.source ?? '';
    if (/^-?\d+$/.test(source)) {
      return Number.isSafeInteger(value) ? value : rawJSON!(source);
    }
    if (Number.isInteger(value)) {
      floatSources.set(
        this,
        Object.assign(floatSources.get(this) ?? {}, { [key]: rawJSON!(source) }),
      );
    } else if (VALUE_FIELDS.has(key)) {
      restoreFloats(value);
    }
    return value;
  }
  return JSON.parse(text, revive);
}

/** Parse the JSON of a value that is only sent on, so that all of its numbers stay as they were typed. */
export function parseJsonValue(text: string): unknown {
  JSON.parse(text); // Throws unless `text` is a single value.
  return (parseJson(`{"params": ${text}}`) as { params: unknown }).params;
}
