import type { Messages } from '../message';

export const consoleMessages = {} as const satisfies Messages;
