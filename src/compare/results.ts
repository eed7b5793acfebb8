/** The items of fan-outs as a table: what each was given against what it returned. */
import type { StepRun } from '../api/types';
import { textOf } from '../ui/format';

interface Column {
  title: string;
  role: 'step' | 'parameter' | 'returned';
  read: (step: StepRun) => unknown;
}

export const isItem = ({ item }: StepRun) => Object.keys(item).length > 0;

export function columnsOf(items: StepRun[]): Column[] {
  const columns = (role: Column['role'], field: 'item' | 'returns'): Column[] =>
    [...new Set(items.flatMap(step => Object.keys(step[field])))].map(title => ({
      title,
      role,
      read: step => (Object.hasOwn(step[field], title) ? step[field][title] : undefined),
    }));
  return [
    { title: 'Step', role: 'step', read: ({ name }) => name },
    { title: 'State', role: 'step', read: ({ status }) => status },
    ...columns('parameter', 'item'),
    ...columns('returned', 'returns'),
  ];
}

const collator = new Intl.Collator(undefined, { numeric: true });

/** Rows without a value come last in both directions. */
export function sortedBy(items: StepRun[], { read }: Column, descending: boolean): StepRun[] {
  return items.toSorted((first, second) => {
    const [a = null, b = null] = [read(first), read(second)];
    if (a === null || b === null) {
      return Number(a === null) - Number(b === null);
    }
    const numeric = typeof a === 'number' && typeof b === 'number';
    return (numeric ? a - b : collator.compare(textOf(a), textOf(b))) * (descending ? -1 : 1);
  });
}

export function toCsv(items: StepRun[], columns: Column[]): string {
  const rows = [
    columns.map(({ title }) => title),
    ...items.map(step => columns.map(({ read }) => read(step))),
  ];
  // Without the byte order mark, Excel does not read it as UTF-8.
  return '\ufeff' + rows.map(row => row.map(csvField).join(',') + '\r\n').join('');
}

function csvField(value: unknown): string {
  const text = textOf(value ?? '');
  // A spreadsheet would run such text as a formula.
  const safe = typeof value === 'string' && /^[\t\r]|^\s*[=+\-@]/.test(text) ? `'${text}` : text;
  return /[",;\t\r\n]/.test(safe) ? `"${safe.replaceAll('"', '""')}"` : safe;
}
