import type { Parameter } from '../api/types';

/**
 * Return the text of each edited field. The server parses it.
 * A value that equals the displayed default is sent too, since the default may differ when the run starts.
 * An emptied field is omitted, unless it replaces a text default with empty text.
 */
export function getOverrides(
  parameters: Parameter[],
  edits: Map<string, string>,
): Record<string, string> {
  const overrides = parameters.flatMap(({ name, type, default_text }) => {
    const text = edits.get(name);
    const isEmptyText = text === '' && type === 'string' && default_text !== '';
    return text || isEmptyText ? [[name, text]] : [];
  });
  return Object.fromEntries(overrides);
}
