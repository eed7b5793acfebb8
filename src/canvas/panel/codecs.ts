/** Between the values of a document and what a form shows for them. */
import type { Parameter } from '../../api/types';

export interface Codec<Value, Shown = string> {
  show(value: Value): Shown;
  /** Throws, with words for the user, if it cannot be taken yet. */
  parse(shown: Shown): Value;
}

/** The cells of a table. */
export type Rows = string[][];

export const AS_TEXT: Codec<string> = { show: text => text, parse: text => text };

export const OPTIONAL_TEXT: Codec<string | null> = {
  show: text => text ?? '',
  parse: text => text.trim() || null,
};

export const REQUIRED_TEXT: Codec<string> = {
  show: text => text,
  parse: text => text.trim() || refuse('This cannot be empty.'),
};

function numberLike(pattern: RegExp, complaint: string): Codec<number | null> {
  return {
    show: number => String(number ?? ''),
    parse: text =>
      !text.trim() ? null : pattern.test(text.trim()) ? Number(text) : refuse(complaint),
  };
}

const DECIMAL = /^(\d+\.?\d*|\.\d+)$/;
export const NUMBER = numberLike(DECIMAL, 'Give a number, such as 2 or 0.5.');
export const WHOLE_NUMBER = numberLike(/^\d{1,9}$/, 'Give a whole number.');

/** A duration or a size. Python checks its unit. */
export const QUANTITY: Codec<string | number | null> = {
  show: value => String(value ?? ''),
  parse: text => (DECIMAL.test(text.trim()) ? Number(text) : text.trim() || null),
};

export const CONDITION: Codec<string | boolean | null> = {
  show: value => String(value ?? ''),
  parse: text =>
    /^(true|false)$/.test(text.trim()) ? text.trim() === 'true' : text.trim() || null,
};

/** A parameter's value, which a document holds as text that Python parses. */
export const VALUE_TEXT: Codec<unknown> = { show: text => String(text ?? ''), parse: text => text };

/** A step's value for a parameter of its file. Undefined leaves the default. */
export const OPTIONAL_VALUE_TEXT: Codec<unknown> = {
  ...VALUE_TEXT,
  parse: text => text || undefined,
};

export const filled = (rows: Rows) => rows.filter(row => row.some(Boolean));

export const LIST: Codec<string[], Rows> = {
  show: items => items.map(item => [item]),
  parse: rows => filled(rows).flat(),
};

function named(rows: Rows): Rows {
  const found = filled(rows).map(([name = '', ...rest]) => [name.trim(), ...rest]);
  const names = found.map(([name]) => name || refuse('Each row needs a name.'));
  const repeated = names.find((name, index) => names.indexOf(name) !== index);
  return repeated ? refuse(`${repeated} is there twice.`) : found;
}

export function mapOf<Value>(values: Codec<Value>): Codec<Record<string, Value>, Rows> {
  return {
    show: map => Object.entries(map).map(([name, value]) => [name, values.show(value)]),
    parse: rows =>
      Object.fromEntries(named(rows).map(([name, text = '']) => [name, values.parse(text)])),
  };
}

/** For a setting that is not set once its last row has gone. */
export function orNull<Value extends object>({
  show,
  parse,
}: Codec<Value, Rows>): Codec<Value | null, Rows> {
  return {
    show: value => (value ? show(value) : []),
    parse: rows => (filled(rows).length ? parse(rows) : null),
  };
}

/** Name, default and help. What else the file says of a parameter is kept. */
export function parametersLike(previous: Parameter[]): Codec<Parameter[], Rows> {
  const blank = { type: 'any', nullable: false, default_text: '', expression: null } as const;
  return {
    show: parameters =>
      parameters.map(({ name, default: text, help }) => [name, VALUE_TEXT.show(text), help]),
    parse: rows =>
      named(rows).map(([name = '', text = '', help = '']) => {
        const existing = previous.find(parameter => parameter.name === name);
        return { ...(existing ?? { name, ...blank }), default: text || null, help };
      }),
  };
}

/** Elyra's lists of records, a column for each key. A row that is not changed keeps any other keys. */
export function recordsWith(keys: string[], before: unknown): Codec<unknown, Rows> {
  const records = (value: unknown) =>
    (Array.isArray(value) ? value : []) as Record<string, unknown>[];
  const cells = (record: Record<string, unknown>) => keys.map(key => String(record[key] ?? ''));
  const record = (row: string[]) =>
    records(before).find(each => JSON.stringify(cells(each)) === JSON.stringify(row)) ??
    Object.fromEntries(
      keys.flatMap((key, at) =>
        row[at] ? [[key, key === 'read_only' ? row[at] === 'true' : row[at]]] : [],
      ),
    );
  return {
    show: value => records(value).map(cells),
    parse: rows => (filled(rows).length ? filled(rows).map(record) : undefined),
  };
}

function refuse(message: string): never {
  throw new Error(message);
}
