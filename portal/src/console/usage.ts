import { api, body } from '../api/client';
import type { Usage } from '../api/types';

export const countNames = ['events', 'deliveries', 'succeeded', 'failed', 'attempts', 'bytes'] as const;

export type Counts = Pick<Usage, (typeof countNames)[number]>;

export interface UsageQuery {
  tenant?: string;
  since: string;
  until?: string;
  interval: 'hour' | 'day' | 'month';
  timeZone?: string;
}

export async function* usagePages(query: UsageQuery, signal: AbortSignal): AsyncGenerator<Usage[]> {
  let cursor: string | undefined;
  do {
    const page = await body(api.GET('/usage', { params: { query: { ...query, cursor, limit: 1000 } }, signal }));
    yield page.data;
    cursor = (page.hasMore && page.nextCursor) || undefined;
  } while (cursor);
}

/** Enough for one day of 10,000 tenants, and few enough to load in a moment. */
const maxSummedRows = 12_000;

/** Returns each tenant's totals, busiest first; or null if the period has too many rows, since a part of them would mislead. */
export async function totalsByTenant(query: UsageQuery, signal: AbortSignal): Promise<Usage[] | null> {
  const totals = new Map<string | null, Usage>();
  let rows = 0;
  for await (const page of usagePages(query, signal)) {
    if ((rows += page.length) > maxSummedRows) return null;
    for (const row of page) {
      const total = totals.get(row.tenant);
      if (total) for (const name of countNames) total[name] += row[name];
      else totals.set(row.tenant, row);
    }
  }
  return [...totals.values()].sort((a, b) => b.events - a.events || b.attempts - a.attempts);
}

/** Returns, by id, the names of all tenants that have one, or of one tenant. */
export async function tenantNames(tenant: string | undefined, signal: AbortSignal): Promise<ReadonlyMap<string | null, string>> {
  const names = new Map<string, string>();
  let cursor: string | undefined;
  do {
    const page = await body(api.GET('/tenants', { params: { query: { q: tenant, cursor, limit: 1000 } }, signal }));
    for (const { id, name } of page.data) if (name) names.set(id, name);
    cursor = (page.hasMore && page.nextCursor) || undefined;
  } while (cursor);
  return names;
}

/** Quotes text, and keeps a spreadsheet from reading it as a formula. */
const csvText = (text: string) => `"${text.replace(/^(?=\s*[=+\-@]|[\t\r\n])/, "'").replaceAll('"', '""')}"`;

export async function usageCsv(query: UsageQuery, signal: AbortSignal, onProgress: (rows: number) => void): Promise<string> {
  // The mark makes Excel read the file as UTF-8.
  const lines = [`\uFEFFstart,tenant,${countNames.join(',')},tenantName`];
  const names = await tenantNames(query.tenant, signal);
  for await (const page of usagePages(query, signal)) {
    lines.push(...page.map((row) => [row.start, csvText(row.tenant ?? ''), ...countNames.map((name) => row[name]), csvText(names.get(row.tenant) ?? '')].join(',')));
    onProgress(lines.length - 1);
  }
  return `${lines.join('\r\n')}\r\n`;
}
