import type { Messages } from '../message';

export const diagnosisMessages = {} as const satisfies Messages;
