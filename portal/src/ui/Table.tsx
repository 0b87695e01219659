import type { ComponentChildren } from 'preact';
import { navigate } from '../app/router';
import { openInNewTab, wantsNewTab } from '../app/tabs';

export interface Column<Row> {
  name: string;
  cell: (row: Row) => ComponentChildren;
  /** Replaces the name in the header. */
  head?: ComponentChildren;
  /** On a narrow screen a row becomes a block: `main` and `status` make its first line, and the rest are labelled. */
  kind?: 'main' | 'status' | 'number' | 'select' | 'time';
}

interface Props<Row> {
  label: string;
  rows: readonly Row[];
  columns: (Column<Row> | false)[];
  rowKey: (row: Row) => string;
  /** Where a click on the row leads. For the keyboard, a cell must hold the same link. */
  rowHref?: (row: Row) => string;
}

export function Table<Row>({ label, rows, columns, rowKey, rowHref }: Props<Row>) {
  const shown = columns.filter((column) => column !== false);
  const follow = (event: MouseEvent, row: Row) => {
    const onControl = event.target instanceof Element && event.target.closest('a, button, .select');
    if (!rowHref || onControl || (event.shiftKey && getSelection()?.toString())) return;
    if (wantsNewTab(event)) openInNewTab(rowHref(row));
    else if (event.button === 0 && !getSelection()?.toString()) navigate(rowHref(row));
  };
  return (
    <table aria-label={label} class={rowHref && 'linked'}>
      <thead>
        <tr>{shown.map(({ name, head, kind }) => <th key={name} scope="col" class={kind}>{head ?? name}</th>)}</tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={rowKey(row)} onClick={(event) => follow(event, row)} onAuxClick={(event) => follow(event, row)}>
            {shown.map(({ name, cell, kind }) => <td key={name} class={kind} data-label={name}>{cell(row)}</td>)}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
