import { t, translateCode } from '../i18n';

/** What a refusal says for programs: the key at fault, the kind of mistake, and the limit that was passed. */
export interface Fault {
  field?: string;
  code?: string;
  limit?: number;
}

/** A refusal by the API. The status is 0 if no reply came. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly fault: Fault = {},
  ) {
    super(message);
  }

  /** Whether the request may have taken effect all the same. */
  get unanswered(): boolean {
    return this.status === 0 || this.status >= 500;
  }

  /** Whether the same request may work later. */
  get temporary(): boolean {
    return this.unanswered || this.status === 429;
  }
}

export const asError = (thrown: unknown): Error => (thrown instanceof Error ? thrown : new Error(String(thrown)));

export const hasStatus = (error: unknown, status: number): boolean => error instanceof ApiError && error.status === status;

export const isUnanswered = (error: unknown): boolean => error instanceof ApiError && error.unanswered;

/** Returns what to tell the user: the API's own words where they name a cause. */
export function describe(error: Error): string {
  if (!(error instanceof ApiError)) return error.message;
  return translateCode(`error.${error.status}`) ?? (error.message || t('error.status', { status: String(error.status) }));
}
