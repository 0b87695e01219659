import type { Messages } from '../message';

export const historyMessages = {} as const satisfies Messages;
