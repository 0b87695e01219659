import { useState } from 'preact/hooks';
import { api, body } from '../api/client';
import type { Tenant } from '../api/types';
import { setFilters } from '../app/router';
import { useSession } from '../app/session';
import { fold } from '../catalogue/search';
import { t } from '../i18n';
import { Select } from '../ui/fields';
import { TextFilter, useFilters } from '../ui/filters';

const maxChoices = 50;

/** What a typed text stands for: the id to filter by, and the tenants whose names or ids hold the text. */
interface Match {
  id: string;
  choices: Tenant[];
}

/** An id comes first, then a whole name, then the only tenant that the text is part of. */
async function match(text: string, signal: AbortSignal): Promise<Match> {
  const { data: tenants, hasMore } = await body(api.GET('/tenants', { params: { query: { q: text, limit: maxChoices } }, signal }));
  const asId = { id: text, choices: [] };
  if (tenants.length === 0 || tenants.some(({ id }) => id === text)) return asId;
  // The list leaves out a tenant that only has events.
  const events = await body(api.GET('/events', { params: { query: { tenant: text, limit: 1, payloads: false } }, signal }));
  if (events.data.length > 0) return asId;
  const named = tenants.filter(({ name }) => name && fold(name) === fold(text));
  const [only, other] = named.length > 0 || hasMore ? named : tenants;
  return { id: only && !other ? only.id : text, choices: tenants };
}

/** Takes a tenant's id or name, and puts its id in the address. */
export function TenantFilter() {
  const { team } = useSession();
  const { tenant = '' } = useFilters('tenant');
  const [matched, setMatched] = useState<Match>();
  if (!team) return null;

  const resolve = async (text: string, signal: AbortSignal) => {
    const found = await match(text, signal);
    if (!signal.aborted) setMatched(found);
    return found.id;
  };
  const options = (matched?.choices ?? []).map(({ id, name }) => [id, name ? `${name} (${id})` : id] as const);
  const chosen = options.some(([id]) => id === tenant);
  return (
    <>
      <TextFilter name="tenant" label={t('column.tenant')} resolve={resolve} />
      {options.length > 0 && (chosen || matched?.id === tenant) && (
        <Select
          hideLabel
          label={t('filter.tenant.matches')}
          value={tenant}
          options={chosen ? options : [[tenant, t('filter.tenant.choose')], ...options]}
          onChange={(id) => setFilters({ tenant: id })}
        />
      )}
    </>
  );
}
