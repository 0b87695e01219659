import type { Messages } from '../message';

export const signInMessages = {
  'signIn.action': ['Sign in', 'Entrar', 'Iniciar sesión'],
  'signIn.text': [
    'You come back to this page afterwards.',
    'Depois, você volta para esta página.',
    'Después volverás a esta página.',
  ],
  'signIn.title': ['Sign in to see this page', 'Entre para ver esta página', 'Inicia sesión para ver esta página'],
} as const satisfies Messages;
