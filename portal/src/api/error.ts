import { t, translateCode } from '../i18n';

/** A refusal by the API. The status is 0 if no reply came. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }

  /** Whether the same request may work later. */
  get temporary(): boolean {
    return this.status === 0 || this.status === 429 || this.status >= 500;
  }
}

export const asError = (thrown: unknown): Error => (thrown instanceof Error ? thrown : new Error(String(thrown)));

export const hasStatus = (error: unknown, status: number): boolean => error instanceof ApiError && error.status === status;

/** Returns what to tell the user: the API's own words where they name a cause. */
export function describe(error: Error): string {
  if (!(error instanceof ApiError)) return error.message;
  return translateCode(`error.${error.status}`) ?? (error.message || t('error.status', { status: String(error.status) }));
}
