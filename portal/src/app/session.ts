import { createContext } from 'preact';
import { useContext } from 'preact/hooks';
import type { Me } from '../api/types';
import type { Config } from './config';

export interface Session {
  config: Config;
  me: Me;
  /** Whether the token is for a whole namespace, which makes the page the team's console. */
  team: boolean;
  canManage: boolean;
}

export const SessionContext = createContext<Session | null>(null);

export function useSession(): Session {
  const session = useContext(SessionContext);
  if (!session) throw new Error('useSession needs a SessionContext');
  return session;
}
