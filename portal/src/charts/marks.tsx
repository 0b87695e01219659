export interface Series {
  name: string;
  color: 'good' | 'bad' | 'accent' | 'warning';
  /** One for each bucket; null where nothing was measured. */
  values: (number | null)[];
}

interface Props {
  series: Series[];
  /** The middle of a bucket. */
  x: (index: number) => number;
  y: (value: number) => number;
  bucketWidth: number;
}

export function StackedBars({ series, x, y, bucketWidth }: Props) {
  const width = Math.max(1, Math.min(bucketWidth * 0.7, 36));
  const tops: number[] = [];
  return (
    <>
      {series.map(({ name, color, values }) => (
        <g key={name} class={`bars series-${color}`}>
          {values.map((value, i) => {
            if (!value) return null;
            // One failure among thousands of successes must still be seen.
            const height = Math.max(y(0) - y(value), 2);
            const top = (tops[i] = (tops[i] ?? y(0)) - height);
            return <rect key={i} x={x(i) - width / 2} y={top} width={width} height={height} rx={Math.min(1.5, width / 4)} />;
          })}
        </g>
      ))}
    </>
  );
}

export function Lines({ series, x, y }: Props) {
  return (
    <>
      {series.map(({ name, color, values }) => (
        <g key={name} class={`lines series-${color}`}>
          <path d={values.map((value, i) => (value === null ? '' : `${values[i - 1] == null ? 'M' : 'L'}${x(i)} ${y(value)}`)).join('')} />
          {values.map((value, i) => value !== null && values[i - 1] == null && values[i + 1] == null && <circle key={i} cx={x(i)} cy={y(value)} r={3} />)}
        </g>
      ))}
    </>
  );
}
