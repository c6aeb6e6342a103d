import type { State } from "../../run/states.ts";

// Where everything stands, in cells. Which states and edges exist is the machine's to say: this only places them.

export const CELL_PX = 10;
export const SIZE = { width: 114, height: 64.5 };
export const MAIN_LINE_Y = 17.5;

/** Stands for the source of the edges that leave any live state. */
export const ANY = "any";
export type Vertex = State | typeof ANY;

export type Point = [x: number, y: number];
export type Box = [x: number, y: number, width: number, height: number];

// biome-ignore format: one row of the picture to a line.
export const BOXES: Record<Vertex, Box> = {
  recoverable: [18, 4, 74, 5], fallingBack: [98, 4, 13.5, 5],
  received: [4, 15, 10, 5], admitted: [18, 15, 10, 5], routed: [32, 15, 10, 5],
  prepared: [46, 15, 10, 5], invoking: [60, 15, 10, 5], validating: [74, 15, 10, 5],
  reserving: [55, 33.8, 12, 4.2], screening: [73, 33.8, 11, 11.2],
  any: [4, 37, 13, 5], dispatching: [55, 40, 12, 5],
  awaitingClarification: [10, 53, 19, 5], awaitingReconciliation: [46, 53, 21, 5], awaitingApproval: [73, 53, 19, 5],

  accepted: [97.5, 15.5, 14, 4],
  degraded: [97.5, 23.2, 14, 4],
  transferred: [97.5, 30.9, 14, 4],
  rejected: [97.5, 38.6, 14, 4],
  failed: [97.5, 46.3, 14, 4],
  cancelled: [97.5, 54, 14, 4],
};

export const GROUPS: Record<string, Box> = {
  Recovery: [16.8, 1, 95.9, 9],
  "Main path": [2.8, 12.4, 82.4, 8.6],
  "Tool loop": [44.8, 32.6, 40.4, 13.4],
  Waits: [2.8, 50.6, 90.4, 8.4],
  Endings: [96.3, 12.4, 16.4, 46.6],
};

/**
 * One line for each pair of states: its start and its turns, as in an SVG path, and the spot for its count. Lines into
 * the same state may merge. The other edges into endings, and those that stay in their state, are chips in that state.
 */
// biome-ignore format: a table.
export const ROUTES: Partial<Record<`${State}>${State}`, [line: string, count: Point]>> = {
  "received>admitted": ["14 17.5 H18", [15.8, 16]],
  "admitted>routed": ["28 17.5 H32", [29.9, 16]],
  "routed>prepared": ["42 17.5 H46", [43.9, 16]],
  "prepared>invoking": ["56 17.5 H60", [57.9, 16]],
  "invoking>validating": ["70 17.5 H74", [71.9, 16]],
  "validating>accepted": ["84 17.5 H97.5", [93.4, 17.5]],

  "admitted>recoverable": ["21 15 V9", [21, 12.6]],
  "recoverable>admitted": ["25 9 V15", [25, 11.4]],
  "routed>recoverable": ["35 15 V9", [35, 12.6]],
  "recoverable>routed": ["39 9 V15", [39, 11.4]],
  "prepared>recoverable": ["49 15 V9", [49, 12.6]],
  "recoverable>prepared": ["53 9 V15", [53, 11.4]],
  "invoking>recoverable": ["65 15 V9", [65, 12.6]],
  "validating>recoverable": ["77 15 V9", [77, 12.6]],
  "recoverable>fallingBack": ["92 5.4 H98", [94.6, 5.4]],
  "fallingBack>recoverable": ["98 7.6 H92", [95.4, 7.6]],
  "fallingBack>validating": ["104 9 V11.3 H81 V15", [98, 11.3]],
  "recoverable>awaitingClarification": ["18 6.5 H1.4 V55.5 H10", [10, 6.5]],
  "recoverable>awaitingApproval": ["90.6 9 V53", [90.6, 30]],
  "awaitingApproval>recoverable": ["88.6 53 V9", [88.6, 44]],
  "screening>recoverable": ["84 39.4 H88.6 V9", [88.6, 35]],

  "admitted>prepared": ["26 20 V23.4 H48.5 V20", [31.5, 23.4]],
  "validating>prepared": ["75.5 20 V23.4 H53.5 V20", [70.5, 23.4]],
  "screening>prepared": ["77.5 33.8 V28.6 H51 V20", [68, 28.6]],
  "awaitingApproval>prepared": ["77 58 V61 H35 V28.6 H51 V20", [70, 61]],
  "prepared>admitted": ["49.75 20 V26 H23.8 V20", [47.5, 26]],
  "invoking>admitted": ["65 20 V26 H23.8 V20", [61.5, 26]],
  "validating>admitted": ["77.5 20 V26 H23.8 V20", [72.5, 26]],
  "awaitingApproval>admitted": ["80 58 V63 H32 V26 H23.8 V20", [62, 63]],

  "routed>screening": ["38 20 V31.2 H75 V33.8", [44, 31.2]],
  "validating>screening": ["79.8 20 V33.8", [79.8, 28.6]],
  "screening>validating": ["82 33.8 V20", [82, 24.6]],
  "screening>reserving": ["73 34.9 H67", [70.4, 34.9]],
  "reserving>screening": ["67 36.9 H73", [69.6, 36.9]],
  "screening>dispatching": ["73 41.4 H67", [70.4, 41.4]],
  "dispatching>screening": ["67 43.6 H73", [69.6, 43.6]],

  "admitted>awaitingClarification": ["19.4 20 V53", [19.4, 29]],
  "awaitingClarification>admitted": ["21.6 53 V20", [21.6, 48]],
  "validating>awaitingApproval": ["84 19 H86.6 V53", [86.6, 26.8]],
  "screening>awaitingApproval": ["78.4 45 V53", [78.4, 47.8]],
  "awaitingApproval>screening": ["81.6 53 V45", [81.6, 50]],
  "dispatching>awaitingReconciliation": ["58 45 V53", [58, 48.4]],
  "awaitingReconciliation>screening": ["63 53 V48.6 H75 V45", [69, 48.6]],
};

export function pointsOf(line: string): Point[] {
  const [x = "", y = "", ...turns] = line.split(" ");
  let point: Point = [Number(x), Number(y)];
  const turn = (to: string): Point =>
    (point = to.startsWith("H") ? [Number(to.slice(1)), point[1]] : [point[0], Number(to.slice(1))]);
  return [point, ...turns.map(turn)];
}

const ENDINGS_LANE_X = 94.7;

/** The line from a state to an ending. Only the one that a run took is drawn, so these never meet each other. */
export function wayOut(from: State, to: State): Point[] {
  const [[x, y, width, height], ending] = [BOXES[from], BOXES[to]];
  // Below `reserving` the way is barred by `screening`, so its line leaves from the top.
  const [startY, turnY] = from === "reserving" ? [y, y - 1.6] : [y + height, y + height + 1.6];
  const endY = ending[1] + ending[3] / 2;
  return pointsOf(`${x + width - 0.9} ${startY} V${turnY} H${ENDINGS_LANE_X} V${endY} H${ending[0]}`);
}
