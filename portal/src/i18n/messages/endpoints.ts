import type { Messages } from '../message';

export const endpointMessages = {} as const satisfies Messages;
