import type { Messages } from '../message';

export const activityMessages = {} as const satisfies Messages;
