import type { Messages } from '../message';

export const catalogueMessages = {} as const satisfies Messages;
