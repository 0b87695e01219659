import type { Messages } from '../message';

export const formMessages = {} as const satisfies Messages;
