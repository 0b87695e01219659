import { useMemo } from 'preact/hooks';
import { setFilters, useRoute } from '../app/router';
import { t } from '../i18n';

/** Whether a list follows new rows. Only its first page can. */
export function useLive(): boolean {
  const { query } = useRoute();
  return !query.has('paused') && !query.has('cursor');
}

export function LiveSwitch() {
  const live = useLive();
  return (
    <button type="button" class="button plain live push" role="switch" aria-checked={live} title={t('live.hint')} onClick={() => setFilters({ paused: live ? 'true' : null })}>
      {t('live.label')}
    </button>
  );
}

/** Returns the class of a row's link, which marks the rows that came after the table was first shown. */
export function useArrivals(rows: readonly { id: string }[]): (id: string) => string {
  // eslint-disable-next-line react-hooks/exhaustive-deps -- Only the first rows count.
  const first = useMemo(() => new Set(rows.map(({ id }) => id)), []);
  return (id) => (first.has(id) ? 'title' : 'title arrived');
}
