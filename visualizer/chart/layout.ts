import { isTerminal, type State } from "../../run/states.ts";

// Where everything stands, in cells. Which states and edges exist is the machine's to say: this only places them.

export const CELL_PX = 10;
export const SIZE = { width: 116, height: 67.8 };
export const MAIN_LINE_Y = 17.5;

/** Stands for the source of the edges that leave any live state. */
export const ANY = "any";
export type Vertex = State | typeof ANY;

/** Many states lead to these, so an edge into one is a letter in its source and not a line. */
export const isLettered = (vertex: Vertex): boolean => isTerminal(vertex) || vertex === "stopping";

export type Point = [x: number, y: number];
export type Box = [x: number, y: number, width: number, height: number];

// biome-ignore format: one row of the picture to a line.
export const BOXES: Record<Vertex, Box> = {
  recoverable: [18, 4, 74, 5], fallingBack: [98, 4, 13.5, 5],
  received: [4, 15, 10, 5], admitted: [18, 15, 10, 5], routed: [32, 15, 10, 5],
  prepared: [46, 15, 10, 5], invoking: [60, 15, 10, 5], validating: [74, 15, 10, 5],
  reserving: [55, 33.8, 12, 4.2], screening: [73, 33.8, 11, 11.2],
  any: [4, 37, 13, 5], dispatching: [55, 40, 12, 5],
  awaitingClarification: [4, 55, 18.6, 5], awaitingReconciliation: [28, 55, 21, 5],
  awaitingCompletion: [51.5, 55, 19, 5], awaitingApproval: [73, 55, 19, 5],

  accepted: [97.5, 15.5, 14, 4],
  degraded: [97.5, 22, 14, 4],
  transferred: [97.5, 28.5, 14, 4],
  rejected: [97.5, 35, 14, 4],
  failed: [97.5, 41.5, 14, 4],
  cancelled: [97.5, 48, 14, 4],
  stopping: [97.5, 55, 14, 5],
};

export const GROUPS: Record<string, Box> = {
  Recovery: [16.8, 1, 95.9, 8.8],
  "Main path": [2.8, 12.4, 82.4, 8.6],
  "Tool loop": [44.8, 32.6, 40.4, 13.4],
  Waits: [2.8, 52.6, 90.4, 8.4],
  Endings: [96.3, 13, 16.4, 48],
};

/**
 * One line for each pair of states: its start and its turns, as in an SVG path, and the spot for its count. Lines into
 * the same state may merge. The other edges, which are lettered or stay in their state, are chips in that state.
 */
// biome-ignore format: a table.
export const ROUTES: Partial<Record<`${State}>${State}`, [line: string, count: Point]>> = {
  "received>admitted": ["14 17.5 H18", [15.8, 16]],
  "admitted>routed": ["28 17.5 H32", [29.9, 16]],
  "routed>prepared": ["42 17.5 H46", [43.9, 16]],
  "prepared>invoking": ["56 17.5 H60", [57.9, 16]],
  "invoking>validating": ["70 17.5 H74", [71.9, 16]],
  "validating>accepted": ["84 17.5 H97.5", [95, 17.5]],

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
  "fallingBack>validating": ["102 9 V10.7 H81 V15", [84.6, 10.7]],
  "screening>fallingBack": ["84 42.6 H92.6 V12.1 H107 V9", [92.6, 38]],
  "fallingBack>awaitingCompletion": ["111.5 6.5 H114.2 V66.2 H61 V60", [100, 66.2]],
  "recoverable>awaitingClarification": ["18 6.5 H1.4 V57.5 H4", [10, 6.5]],
  "recoverable>awaitingApproval": ["90.6 9 V55", [90.6, 30]],
  "awaitingApproval>recoverable": ["88.6 55 V9", [88.6, 46]],
  "screening>recoverable": ["84 39.4 H88.6 V9", [88.6, 35]],

  "admitted>prepared": ["26 20 V23.4 H48.5 V20", [31.5, 23.4]],
  "validating>prepared": ["75.5 20 V23.4 H53.5 V20", [70.5, 23.4]],
  "invoking>prepared": ["62.5 20 V23.4 H53.5 V20", [62.5, 21.6]],
  "screening>prepared": ["77.5 33.8 V28.6 H51 V20", [68, 28.6]],
  "awaitingApproval>prepared": ["77 60 V62.6 H26 V28.6 H51 V20", [70, 62.6]],
  "prepared>admitted": ["49.75 20 V26 H23.8 V20", [47.5, 26]],
  "invoking>admitted": ["65 20 V26 H23.8 V20", [61.5, 26]],
  "validating>admitted": ["77.5 20 V26 H23.8 V20", [72.5, 26]],
  "awaitingApproval>admitted": ["80 60 V64.4 H23.8 V20", [54, 64.4]],

  "routed>screening": ["38 20 V31.2 H75 V33.8", [44, 31.2]],
  "validating>screening": ["79.8 20 V33.8", [79.8, 28.6]],
  "screening>validating": ["82 33.8 V20", [82, 24.6]],
  "screening>reserving": ["73 34.9 H67", [70.4, 34.9]],
  "reserving>screening": ["67 36.9 H73", [69.6, 36.9]],
  "screening>dispatching": ["73 41.4 H67", [70.4, 41.4]],
  "dispatching>screening": ["67 43.6 H73", [69.6, 43.6]],

  "admitted>awaitingClarification": ["19.4 20 V55", [19.4, 29]],
  "awaitingClarification>admitted": ["21.6 55 V20", [21.6, 48]],
  "validating>awaitingApproval": ["84 19 H86.6 V55", [86.6, 26.8]],
  "screening>awaitingApproval": ["80.7 45 V55", [80.7, 52.8]],
  "awaitingApproval>screening": ["82.8 55 V45", [82.8, 48.6]],
  "dispatching>awaitingReconciliation": ["55 42.5 H35 V55", [40, 42.5]],
  "awaitingReconciliation>screening": ["40 55 V48 H74.4 V45", [46, 48]],
  "screening>awaitingReconciliation": ["76.5 45 V50 H44 V55", [51, 50]],
  "awaitingCompletion>screening": ["57 55 V48 H74.4 V45", [57, 53]],
  "screening>awaitingCompletion": ["78.6 45 V52 H65 V55", [71, 52]],
};

export function pointsOf(line: string): Point[] {
  const [x = "", y = "", ...turns] = line.split(" ");
  let point: Point = [Number(x), Number(y)];
  const turn = (to: string): Point =>
    (point = to.startsWith("H") ? [Number(to.slice(1)), point[1]] : [point[0], Number(to.slice(1))]);
  return [point, ...turns.map(turn)];
}

const ENDINGS_LANE_X = 94.7;

/** The line that a letter stands for. Only the one that a run took is drawn, so these never meet each other. */
export function wayOut(from: State, to: State): Point[] {
  const [[x, y, width, height], ending] = [BOXES[from], BOXES[to]];
  // Below `reserving` the way is barred by `screening`, so its line leaves from the top.
  const [startY, turnY] = from === "reserving" ? [y, y - 1.6] : [y + height, y + height + 1.6];
  const endY = ending[1] + ending[3] / 2;
  return pointsOf(`${x + width - 0.9} ${startY} V${turnY} H${ENDINGS_LANE_X} V${endY} H${ending[0]}`);
}
