import { comparePositions, type Position } from "../paging.ts";

/** Lanes as sorted arrays. */
export class LaneIndex {
  readonly #lanes = new Map<string, Position[]>();

  add(lane: string, position: Position): void {
    const rows = this.#lanes.get(lane);
    if (rows) rows.splice(rank(rows, position), 0, position);
    else this.#lanes.set(lane, [position]);
  }

  remove(lane: string, position: Position): void {
    const rows = this.#lanes.get(lane) ?? [];
    const at = rank(rows, position);
    if (isAt(rows, at, position)) rows.splice(at, 1);
    if (rows.length === 0) this.#lanes.delete(lane);
  }

  oldest(lanes: string[], limit: number, after?: Position): Position[] {
    const heads = lanes.flatMap((lane) => {
      const rows = this.#lanes.get(lane) ?? [];
      const at = after ? rank(rows, after) : 0;
      const start = after && isAt(rows, at, after) ? at + 1 : at;
      return rows.slice(start, start + limit);
    });
    return heads.sort(comparePositions).slice(0, limit);
  }

  newest(lanes: string[], limit: number, after?: Position): Position[] {
    const heads = lanes.flatMap((lane) => {
      const rows = this.#lanes.get(lane) ?? [];
      const end = after ? rank(rows, after) : rows.length;
      return rows.slice(Math.max(0, end - limit), end);
    });
    return heads.sort((a, b) => comparePositions(b, a)).slice(0, limit);
  }
}

/** How many rows come before `position`. */
function rank(rows: Position[], position: Position): number {
  let low = 0;
  let high = rows.length;
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (comparePositions(rows[middle]!, position) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}

function isAt(rows: Position[], at: number, position: Position): boolean {
  const row = rows[at];
  return row !== undefined && comparePositions(row, position) === 0;
}
