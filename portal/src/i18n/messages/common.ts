import type { Messages } from '../message';

export const commonMessages = {} as const satisfies Messages;
