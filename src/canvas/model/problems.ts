import type { Problem } from '../../api/types';

/** For a place that names the step already. */
export function withoutStep({ message, step }: Pick<Problem, 'message' | 'step'>): string {
  const prefix = `Step '${step}': `;
  return message.startsWith(prefix) ? message.slice(prefix.length) : message;
}
