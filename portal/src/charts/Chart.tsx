import { useLayoutEffect, useRef, useState } from 'preact/hooks';
import { t } from '../i18n';
import { day, formatClock, formatCompact, formatDay, formatDayAndClock, formatNumber, formatUtcDay } from '../i18n/format';
import { Lines, StackedBars, type Series } from './marks';
import { ticksUpTo } from './scale';

const height = 190;
const margin = { top: 12, right: 4, bottom: 24, left: 52 };
const labelWidth = 84;

interface Props {
  label: string;
  kind: 'bars' | 'lines';
  /** When each bucket begins, in milliseconds. */
  starts: number[];
  series: Series[];
  format?: (value: number) => string;
}

function useWidth() {
  const ref = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(entry?.contentRect.width ?? 0));
    if (ref.current) observer.observe(ref.current);
    return () => observer.disconnect();
  }, []);
  return [ref, width] as const;
}

function timeFormats(starts: number[]) {
  const step = (starts[1] ?? 0) - (starts[0] ?? 0);
  if (step >= day) return { axis: formatUtcDay, detail: (at: number) => `${formatUtcDay(at)} (UTC)` };
  return { axis: step * starts.length > 2 * day ? formatDay : formatClock, detail: formatDayAndClock };
}

/** Values over time. The pointer or the arrow keys pick a bucket, whose values are shown and read out. */
export function Chart({ label, kind, starts, series, format }: Props) {
  const [ref, width] = useWidth();
  const [picked, setPicked] = useState<number | null>(null);

  const peaks = starts.map((_, i) => series.map(({ values }) => values[i] ?? 0).reduce((a, b) => (kind === 'bars' ? a + b : Math.max(a, b)), 0));
  const ticks = ticksUpTo(Math.max(0, ...peaks));
  const empty = series.every(({ values }) => values.every((value) => (kind === 'bars' ? !value : value === null)));
  const bucketWidth = (width - margin.left - margin.right) / starts.length;
  const x = (index: number) => margin.left + (index + 0.5) * bucketWidth;
  const y = (value: number) => height - margin.bottom - (value / (ticks.at(-1) ?? 1)) * (height - margin.top - margin.bottom);
  const times = timeFormats(starts);
  const labelEvery = Math.max(Math.ceil(labelWidth / bucketWidth), times.axis === formatDay ? Math.round(day / ((starts[1] ?? 0) - (starts[0] ?? 0))) : 1);
  const Marks = kind === 'bars' ? StackedBars : Lines;

  const pick = (index: number) => setPicked(Math.max(0, Math.min(index, starts.length - 1)));
  const onPointerMove = (event: PointerEvent) => pick(Math.floor((event.clientX - (ref.current?.getBoundingClientRect().left ?? 0) - margin.left) / bucketWidth));
  const onKeyDown = (event: KeyboardEvent) => {
    const from = picked ?? starts.length;
    const to = { ArrowLeft: from - 1, ArrowRight: from + 1, Home: 0, End: starts.length }[event.key];
    if (event.key === 'Escape') setPicked(null);
    if (to === undefined) return;
    event.preventDefault();
    pick(to);
  };
  const unpick = () => setPicked(null);

  return (
    <div class="chart">
      <div ref={ref} class="plot" role="group" aria-label={t('chart.label', { name: label })} tabIndex={0} {...{ onPointerMove, onKeyDown }} onPointerLeave={unpick} onBlur={unpick}>
        <svg width={width} height={height} aria-hidden="true">
          {width > 0 && (
            <>
              {picked !== null && !empty && <rect class="picked" x={x(picked) - bucketWidth / 2} y={margin.top} width={bucketWidth} height={y(0) - margin.top} />}
              {(empty ? [0] : ticks).map((tick) => (
                <g key={tick}>
                  <line x1={margin.left} x2={width - margin.right} y1={y(tick)} y2={y(tick)} />
                  <text x={margin.left - 8} y={y(tick) + 4} text-anchor="end">{tick ? (format ?? formatCompact)(tick) : 0}</text>
                </g>
              ))}
              {starts.map((start, i) => i % labelEvery === 0 && x(i) < width - 28 && <text key={start} x={x(i)} y={height - 5} text-anchor="middle">{times.axis(start)}</text>)}
              <Marks {...{ series, x, y, bucketWidth }} />
            </>
          )}
        </svg>
        {empty && <p class="plot-empty muted">{t('chart.empty')}</p>}
        <div aria-live="polite">
          {picked !== null && !empty && (
            <div class="tooltip" style={x(picked) > width / 2 ? { right: width - x(picked) + 12 } : { left: x(picked) + 12 }}>
              <strong>{times.detail(starts[picked] ?? 0)}</strong>
              {series.map(({ name, color, values }) => {
                const value = values[picked];
                return <div key={name} class={`legend-item series-${color}`}>{name} <b>{value == null ? '–' : (format ?? formatNumber)(value)}</b></div>;
              })}
            </div>
          )}
        </div>
      </div>
      <div class="legend">{series.map(({ name, color }) => <span key={name} class={`legend-item series-${color}`}>{name}</span>)}</div>
    </div>
  );
}
