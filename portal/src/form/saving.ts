import { api, data, newIdempotencyKey } from '../api/client';
import { byId } from '../api/endpoints';
import { hasStatus, isUnanswered } from '../api/error';
import { getTagged, type Tagged } from '../api/tagged';
import type { Endpoint, EndpointChange, NewEndpoint } from '../api/types';
import { refreshAll } from '../api/useQuery';
import { credentialKeys } from './credentialDraft';
import { changeOf, draftOf, newEndpointOf, type Draft } from './draft';
import { rebase } from './merge';
import { same } from './typed';

async function patch(id: string, body: EndpointChange, etag?: string): Promise<void> {
  await data(api.PATCH('/webhook-endpoints/{id}', { params: { ...byId(id), header: { 'If-Match': etag } }, body }));
  refreshAll();
}

/** The saves of the form for a new endpoint. However many replies are lost, they make one endpoint. */
export class Creation {
  /** A create that may have taken effect, and whose endpoint the user has not been shown. */
  #unconfirmed: { body: NewEndpoint; key: string } | undefined;

  /** Returns the endpoint's id. */
  async save(draft: Draft): Promise<string> {
    const body = newEndpointOf(draft);
    const earlier = this.#unconfirmed;
    if (earlier) {
      // Repeating it gives the endpoint as it is now, which is then brought into line with the form.
      const made = await this.#send(earlier).catch((thrown: unknown) => {
        if (this.#unconfirmed) throw thrown;
      });
      if (made && (['tenant', 'secret', 'signingKeyType'] as const).every((key) => earlier.body[key] === body[key])) {
        await patch(made.id, changeOf(draft, made));
        return made.id;
      }
      // No patch can change those three.
      if (made) await api.DELETE('/webhook-endpoints/{id}', { params: byId(made.id) });
    }
    return (await this.#send({ body, key: newIdempotencyKey() })).id;
  }

  async #send(request: { body: NewEndpoint; key: string }): Promise<Endpoint> {
    const repeated = this.#unconfirmed === request;
    this.#unconfirmed = request;
    try {
      return await data(api.POST('/webhook-endpoints', { body: request.body, headers: { 'Idempotency-Key': request.key } }));
    } catch (thrown) {
      // Only a verdict on its content shows that an earlier try of the same request has made nothing either.
      if (repeated ? hasStatus(thrown, 422) || hasStatus(thrown, 409) : !isUnanswered(thrown)) this.#unconfirmed = undefined;
      throw thrown;
    }
  }
}

/** Why a save has stopped for the user to look again. */
export interface Conflict {
  /** True if the cause is the user's own unconfirmed save, which has replaced credentials that the form cannot put back. */
  own: boolean;
  changed: (keyof Draft)[];
}

const unitMs: Partial<Record<string, number>> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000 };

/** REST shows 1m as 1m0s, so durations are compared by their length. */
const inMilliseconds = (durations: string) =>
  durations.replace(/(?:[\d.]+(?:ms|s|m|h))+/g, (one) => String([...one.matchAll(/([\d.]+)(ms|s|m|h)/g)].reduce((ms, [, n, unit = '']) => ms + Number(n) * (unitMs[unit] ?? 0), 0)));

function comparable(draft: Draft): Draft {
  const batch = { ...draft.batch, maxWait: inMilliseconds(draft.batch.maxWait) };
  return { ...draft, batch, timeout: inMilliseconds(draft.timeout), retry: inMilliseconds(draft.retry), headers: null, oauth2: null, tls: null, login: null };
}

/** Whether an endpoint is as a save of the draft would have left it, as far as replies show. */
function resultsFrom(endpoint: Endpoint, draft: Draft): boolean {
  return same(changeOf(comparable(draft), endpoint), changeOf(comparable(draftOf(endpoint)), endpoint));
}

function changedBetween(before: Endpoint, after: Endpoint): (keyof Draft)[] {
  const shown = (e: Endpoint): Record<string, unknown> => ({ ...draftOf(e), events: e.events, headers: e.headerNames, oauth2: e.oauth2, tls: e.tls });
  const [from, to] = [shown(before), shown(after)];
  return Object.keys(from).filter((key) => !same(from[key], to[key])) as (keyof Draft)[];
}

/** The saves of the form for a stored endpoint. Each is made on the condition that the endpoint is still as the form knows it. */
export class Edit {
  /** The drafts whose saves got no answer since the endpoint was read. */
  #unconfirmed: Draft[] = [];

  constructor(public base: Tagged) {}

  /** Returns nothing once the draft is stored. If the endpoint has changed, `update` is given a way to move the draft on to it. */
  async save(draft: Draft, update: (move: (draft: Draft) => Draft) => void): Promise<Conflict | undefined> {
    if (await this.#tryPatch(draft)) return undefined;
    const [before, unconfirmed] = [this.base.endpoint, this.#unconfirmed];
    this.base = await getTagged(before.id);
    this.#unconfirmed = [];
    const fresh = this.base.endpoint;
    const move = (typed: Draft) => rebase(typed, before, fresh, unconfirmed);
    update(move);

    const own = unconfirmed.findLast((tried) => resultsFrom(fresh, tried));
    if (!own) return { own: false, changed: changedBetween(before, fresh) };
    const replaced = credentialKeys.filter((key) => draft[key] !== null && !same(own[key], draft[key]) && !same(own[key], draftOf(before)[key]));
    return replaced.length ? { own: true, changed: replaced } : this.save(move(draft), update);
  }

  /** Returns false if the endpoint is no longer as it was read. */
  async #tryPatch(draft: Draft): Promise<boolean> {
    const { endpoint, etag } = this.base;
    const change = changeOf(draft, endpoint);
    // After an unconfirmed save even an empty patch is sent, since it finds out whether that save took effect.
    if (Object.keys(change).length === 0 && this.#unconfirmed.length === 0) return true;
    try {
      await patch(endpoint.id, change, etag);
      return true;
    } catch (thrown) {
      if (hasStatus(thrown, 412)) return false;
      if (isUnanswered(thrown)) this.#unconfirmed.push(draft);
      throw thrown;
    }
  }
}
