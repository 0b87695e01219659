import type { ComponentChildren } from 'preact';
import { navigate } from '../app/router';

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
  const follow = ({ target }: MouseEvent, row: Row) => {
    const onControl = target instanceof Element && target.closest('a, button, .select');
    if (rowHref && !onControl && !getSelection()?.toString()) navigate(rowHref(row));
  };
  return (
    <table aria-label={label} class={rowHref && 'linked'}>
      <thead>
        <tr>{shown.map(({ name, head, kind }) => <th key={name} scope="col" class={kind}>{head ?? name}</th>)}</tr>
      </thead>
      <tbody>
        {rows.map((row) => (
          <tr key={rowKey(row)} onClick={(event) => follow(event, row)}>
            {shown.map(({ name, cell, kind }) => <td key={name} class={kind} data-label={name}>{cell(row)}</td>)}
          </tr>
        ))}
      </tbody>
    </table>
  );
}
