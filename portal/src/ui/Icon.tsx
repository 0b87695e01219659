const circle = 'M14.25 8a6.25 6.25 0 1 1-12.5 0 6.25 6.25 0 0 1 12.5 0';

const paths = {
  activity: 'M1.5 8h3l2-5 3 10 2-5h3',
  alert: 'M8 2 14.5 13.5h-13zM8 6.5v3M8 11.5v.01',
  back: 'M13 8H3M7 4 3 8l4 4',
  book: 'M8 4C6.5 2.8 4.5 2.5 2 2.5v10c2.5 0 4.5.3 6 1.5 1.5-1.2 3.5-1.5 6-1.5v-10c-2.5 0-4.5.3-6 1.5v10',
  chart: 'M2 2v12h12M5.5 11V8M8.75 11V4.5M12 11V6.5',
  check: 'm3 8.5 3.2 3.2L13 4.5',
  clock: `${circle}M8 4.5V8l2.3 1.5`,
  close: 'm4 4 8 8M12 4l-8 8',
  copy: 'M5.5 5.5h8v8h-8zM10.5 3.5v-1h-8v8h1',
  download: 'M8 2v8M4.5 7 8 10.5 11.5 7M2.5 13.5h11',
  edit: 'm10.5 2.5 3 3-8 8h-3v-3zM9 4l3 3',
  endpoint: 'M6 4.5H4.5a3.5 3.5 0 0 0 0 7H6M10 4.5h1.5a3.5 3.5 0 0 1 0 7H10M5.5 8h5',
  event: 'M9 1.5 3 9h4.5L7 14.5 13 7H8.5z',
  eye: 'M1.5 8C3 5 5.2 3.5 8 3.5S13 5 14.5 8C13 11 10.8 12.5 8 12.5S3 11 1.5 8M10 8a2 2 0 1 1-4 0 2 2 0 0 1 4 0',
  failed: `${circle}M6 6l4 4M10 6l-4 4`,
  filter: 'M2 4h12M4.5 8h7M6.5 12h3',
  info: `${circle}M8 7.5V11M8 5v.01`,
  lock: 'M3 7h10v7H3zM5.25 7V4.75a2.75 2.75 0 0 1 5.5 0V7',
  moon: 'M13.5 9.5a5.8 5.8 0 1 1-7-7 5.2 5.2 0 0 0 7 7',
  next: 'm6 3.5 4.5 4.5L6 12.5',
  pause: 'M5.5 3v10M10.5 3v10',
  people: 'M8.5 5a2.5 2.5 0 1 1-5 0 2.5 2.5 0 0 1 5 0M1.5 13.5c0-5 9-5 9 0M11 2.8a2.4 2.4 0 0 1 0 4.4M12.5 10c1.3.6 2 1.8 2 3.5',
  play: 'M4.5 2.5 13 8l-8.5 5.5z',
  plus: 'M8 3v10M3 8h10',
  previous: 'M10 3.5 5.5 8l4.5 4.5',
  resend: 'M13.5 8a5.5 5.5 0 1 1-1.8-4.1L13.5 5.5M13.5 2v3.5H10',
  search: 'M11.5 7a4.5 4.5 0 1 1-9 0 4.5 4.5 0 0 1 9 0M10.3 10.3 14 14',
  send: 'M14 2 2 6.5l5 2.5 2.5 5zM14 2 7 9',
  signOut: 'M6.5 2.5h-4v11h4M6.5 8H14M11 5l3 3-3 3',
  succeeded: `${circle}M5.3 8.2l1.9 1.9 3.5-3.9`,
  sun: 'M10.75 8a2.75 2.75 0 1 1-5.5 0 2.75 2.75 0 0 1 5.5 0M8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7',
  trash: 'M2.5 4.5h11M6 4.5v-2h4v2M4 4.5l.6 9h6.8l.6-9',
};

export type IconName = keyof typeof paths;

export function Icon({ name }: { name: IconName }) {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={paths[name]} />
    </svg>
  );
}
