import type { ComponentChildren } from "preact";
import { type Address, linkWith } from "./address.ts";
import { PAGE_SIZE } from "./loading.ts";
import { Empty } from "./parts.tsx";

/** What a change of filter does: it keeps the others, and starts at the first page. */
export const filterBy = (address: Address, name: string) => (value: string) =>
  location.assign(linkWith(address, { [name]: value, after: undefined }));

export function Field({
  label,
  value = "",
  onEnter,
}: {
  label: string;
  value?: string;
  onEnter: (value: string) => void;
}) {
  return (
    <label>
      {label}
      <input key={value} defaultValue={value} onChange={(event) => onEnter(event.currentTarget.value.trim())} />
    </label>
  );
}

interface PagerProps {
  address: Address;
  /** With the first of the next page, if there is one. */
  rows: { cursor: string }[];
  names?: [first: string, next: string];
}

export function Pager({ address, rows, names: [first, next] = ["Newest", "Older"] }: PagerProps) {
  return (
    <nav class="pager" aria-label="Pages">
      {address.query.after && <a href={linkWith(address, { after: undefined })}>{first}</a>}
      {rows.length > PAGE_SIZE && <a href={linkWith(address, { after: rows[PAGE_SIZE - 1]?.cursor })}>{next}</a>}
    </nav>
  );
}

interface TableProps<Row> {
  address: Address;
  columns: string[];
  rows: Row[];
  cells: (row: Row) => ComponentChildren;
  /** For a first page without rows. */
  nothing: ComponentChildren;
}

export function PagedTable<Row extends { cursor: string }>({
  address,
  columns,
  rows,
  cells,
  nothing,
}: TableProps<Row>) {
  const table = (
    <table class="runs">
      <thead>
        <tr>
          {columns.map((name) => (
            <th key={name}>{name}</th>
          ))}
        </tr>
      </thead>
      <tbody>
        {rows.slice(0, PAGE_SIZE).map((row) => (
          <tr key={row.cursor}>{cells(row)}</tr>
        ))}
      </tbody>
    </table>
  );
  const pastTheEnd = <Empty title="Nothing older">The filters still apply, from the newest on.</Empty>;
  return (
    <>
      <div class="card flush">{rows.length > 0 ? table : address.query.after ? pastTheEnd : nothing}</div>
      <Pager address={address} rows={rows} />
    </>
  );
}
