import type { Messages } from '../message';

export const signingMessages = {} as const satisfies Messages;
