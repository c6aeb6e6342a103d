import { expect, test } from "vitest";
import { chartEdges } from "../../machines/graph.ts";
import { STATES, WAITING_STATES, WORKING_STATES } from "../../run/states.ts";
import { bundlesOf, isChip, routeOf } from "../../visualizer/chart/bundles.ts";
import { BOXES, isLettered, pointsOf, ROUTES, wayOut } from "../../visualizer/chart/layout.ts";

const unplaced = (edges) => bundlesOf(edges).flatMap((bundle) => (routeOf(bundle) || isChip(bundle) ? [] : bundle.key));

const lines = Object.entries(ROUTES).map(([key, [line, count]]) => {
  const [from, to] = key.split(">");
  return { key, from, to, count, points: pointsOf(line) };
});
const waysOut = [...WORKING_STATES, ...WAITING_STATES].flatMap((from) =>
  STATES.filter(isLettered).map((to) => ({ key: `${from}>${to}`, from, to, points: wayOut(from, to) })),
);

/** A segment as a box with no width or no height. */
const segmentsOf = (points) =>
  points.slice(1).map(([x, y], at) => {
    const [fromX, fromY] = points[at];
    return [Math.min(x, fromX), Math.min(y, fromY), Math.abs(x - fromX), Math.abs(y - fromY)];
  });

/** Above zero they are apart, at zero they touch, and below it one cuts into the other. */
const gap = ([ax, ay, aw, ah], [bx, by, bw, bh]) =>
  Number(Math.max(ax - bx - bw, bx - ax - aw, ay - by - bh, by - ay - ah).toFixed(6)) + 0;

const pairsOf = (items) => items.flatMap((one, at) => items.slice(at + 1).map((other) => [one, other]));

test("every state has a place of its own", () => {
  expect(Object.keys(BOXES).sort()).toEqual([...STATES, "any"].sort());
  expect(pairsOf(Object.values(BOXES)).filter(([a, b]) => gap(a, b) < 2)).toEqual([]);
});

test("every pair of states that the chart joins is placed, and no other", () => {
  expect(unplaced(chartEdges)).toEqual([]);
  expect(bundlesOf(chartEdges).map(({ key }) => key)).toEqual(expect.arrayContaining(Object.keys(ROUTES)));
});

test("an edge between two states that have no line is found", () => {
  const added = [{ from: "fallingBack", to: "routed" }, { to: "admitted" }];
  expect(unplaced([...chartEdges, ...added])).toEqual(["fallingBack>routed", "any>admitted"]);
});

test("each line runs from its state to its target, and through no state", () => {
  for (const { key, from, to, points } of [...lines, ...waysOut]) {
    const ends = [gap([...points[0], 0, 0], BOXES[from]), gap([...points.at(-1), 0, 0], BOXES[to])];
    expect(ends, key).toEqual([0, 0]);
    const cut = Object.keys(BOXES).filter((name) => segmentsOf(points).some((part) => gap(part, BOXES[name]) < 0));
    expect(cut, key).toEqual([]);
  }
});

test("lines to different states never run together, and few cross", () => {
  const meetings = pairsOf(lines)
    .filter(([a, b]) => a.to !== b.to)
    .flatMap(([a, b]) =>
      segmentsOf(a.points).flatMap((one) =>
        segmentsOf(b.points)
          .filter((other) => gap(one, other) < 1)
          .map((other) => ({
            pair: `${a.key} ${b.key}`,
            at: `${Math.max(one[0], other[0])} ${Math.max(one[1], other[1])}`,
            isParallel: (one[2] === 0) === (other[2] === 0),
          })),
      ),
    );
  expect(meetings.filter(({ isParallel }) => isParallel)).toEqual([]);
  expect(new Set(meetings.map(({ at }) => at)).size).toBeLessThanOrEqual(17);
});

test("the widest counts cover no state and no other count", () => {
  const badges = lines.map(({ key, count: [x, y] }) => ({ key, box: [x - 1.75, y - 0.8, 3.5, 1.6] }));
  const states = Object.entries(BOXES).map(([key, box]) => ({ key, box }));
  const overlaps = pairsOf([...badges, ...states]).filter(([a, b]) => gap(a.box, b.box) < 0);
  expect(overlaps.map(([a, b]) => `${a.key} ${b.key}`)).toEqual([]);
});
