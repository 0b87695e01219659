import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { randomUUID } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';

export const waitLimitMs = 60_000;

/** Reads a variable that the suite in test/portal sets. */
export function setting(name: string): string {
  const value = process.env[name];
  assert.ok(value, `${name} is not set: run "make test PKGS=./test/portal"`);
  return value;
}

/** Repeats a check until it passes. */
export async function eventually<T>(check: () => T | Promise<T>): Promise<T> {
  for (const began = Date.now(); ; ) {
    try {
      return await check();
    } catch (error) {
      if (Date.now() - began > waitLimitMs) throw error;
      await sleep(100);
    }
  }
}

/** Calls REST with a key, by default the namespace's, and returns the reply's data. A string body is sent as it is. */
export async function rest<T>(method: string, path: string, body?: object | string, key = setting('ENTREGA_KEY')): Promise<T> {
  const response = await fetch(setting('ENTREGA_URL') + path, {
    method,
    headers: { Authorization: `Bearer ${key}`, 'Content-Type': 'application/json' },
    body: typeof body === 'object' ? JSON.stringify(body) : body,
  });
  const text = await response.text();
  assert.ok(response.ok, `${method} ${path}: ${response.status} ${text}`);
  return (JSON.parse(text || '{}') as { data: T }).data;
}

/** Gives a manifest to "kubectl create", and returns what the API server answers. */
export async function create<T>(manifest: object, ...flags: string[]): Promise<T> {
  const run = promisify(execFile)(setting('KUBECTL'), ['create', `--namespace=${setting('ENTREGA_NAMESPACE')}`, '--validate=false', '--output=json', '--filename=-', ...flags]);
  run.child.stdin?.end(JSON.stringify(manifest));
  return JSON.parse((await run).stdout) as T;
}

/** Adds to the catalogue, and waits until REST shows it. */
export async function addEventType(name: string, spec: object = {}): Promise<void> {
  await create({ apiVersion: 'entrega.dev/v1', kind: 'EventType', metadata: { name }, spec });
  await eventually(async () => assert.ok((await rest<{ field: string }[]>('GET', '/event-types')).some(({ field }) => field === name)));
}

/** Returns a link to the console. The flags are kubectl's, such as --as. */
export async function consoleLink(...flags: string[]): Promise<string> {
  const token = await create<{ status: { portalUrl: string } }>({ apiVersion: 'history.entrega.dev/v1', kind: 'ConsoleToken', metadata: { name: 'test' } }, ...flags);
  return token.status.portalUrl;
}

export interface Endpoint {
  id: string;
  name: string;
  url: string;
  events: string[];
  filter: string | null;
  headerNames: string[];
  oauth2: { clientID: string | null } | null;
  retry: { intervals: string[] } | null;
  rateLimit: { perSecond: number } | null;
  ordered: boolean;
  active: boolean;
  paused: boolean;
  secret: string;
  publicKey: string | null;
}

export const endpoint = (id: string): Promise<Endpoint> => rest('GET', `/webhook-endpoints/${id}`);

/** A new tenant, so that tests see nothing of each other. */
export class Customer {
  readonly id = `customer-${randomUUID().slice(0, 8)}`;

  addEndpoint(url: string, settings: object = {}): Promise<Endpoint> {
    return rest('POST', '/webhook-endpoints', { tenant: this.id, name: 'Warehouse', url, events: ['*'], ...settings });
  }

  endpoints(): Promise<Endpoint[]> {
    return rest('GET', `/webhook-endpoints?tenant=${this.id}`);
  }

  /** Publishes a payload exactly as it is written. */
  publish(field: string, payload = '{}', tags: string[] = []): Promise<{ id: string }> {
    return rest('POST', '/events', `${JSON.stringify({ tenant: this.id, field, tags }).slice(0, -1)},"payload":${payload}}`);
  }

  token(options: object = {}): Promise<{ id: string; token: string; portalUrl: string }> {
    return rest('POST', `/tenants/${this.id}/tokens`, options);
  }

  /** Returns a link, with a new token, to a screen of the portal. */
  async link(path = '', options: object = {}): Promise<string> {
    return (await this.token(options)).portalUrl + (path && `&path=${encodeURIComponent(path)}`);
  }
}
