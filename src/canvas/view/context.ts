import { createContext, useContext } from 'react';

import type { CanvasSession } from '../session';

export const SessionContext = createContext<CanvasSession | null>(null);

export function useSession(): CanvasSession {
  return useContext(SessionContext)!;
}
