import type { Messages } from '../message';

export const signInMessages = {
  'signIn.action': ['Sign in', 'Entrar', 'Iniciar sesión'],
  'signIn.console': [
    'It is part of the console. Run kubectl entrega console to get one.',
    'Ela faz parte do console. Execute kubectl entrega console para obter um.',
    'Es parte de la consola. Ejecuta kubectl entrega console para obtener uno.',
  ],
  'signIn.text': [
    'Signing in brings you back to this page.',
    'Ao entrar, você volta para esta página.',
    'Al iniciar sesión volverás a esta página.',
  ],
  'signIn.title': ['Sign in to see this page', 'Entre para ver esta página', 'Inicia sesión para ver esta página'],
} as const satisfies Messages;
