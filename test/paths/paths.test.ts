import { describe, expect, test } from "vitest";
import { CAUSE, type EdgeContract, edge } from "../../machines/edges.ts";
import { ADVANCES } from "../../run/reasons.ts";
import { eachStore } from "../support/stores.ts";
import { storyOf } from "./cue.ts";
import { coveringPaths } from "./graph.ts";
import { replay } from "./replay.ts";

const covering = coveringPaths();
const taken = covering.flatMap(([, paths]) => paths.flat().flatMap(({ edges }) => edges));
const contracts: Record<string, EdgeContract> = edge;

/** Where each state may lead, written apart from the chart. Any live state may also stay, or end as one of `ANYWHERE`. */
const WAYS: Record<string, string[]> = {
  received: ["admitted", "rejected"],
  admitted: ["routed", "prepared", "awaitingClarification", "recoverable", "rejected"],
  routed: ["prepared", "screening", "recoverable"],
  prepared: ["invoking", "admitted", "recoverable", "rejected"],
  invoking: ["validating", "admitted", "prepared", "recoverable"],
  validating: [
    "accepted",
    "degraded",
    "rejected",
    "admitted",
    "prepared",
    "screening",
    "recoverable",
    "awaitingApproval",
  ],
  recoverable: ["prepared", "routed", "admitted", "fallingBack", "awaitingClarification", "awaitingApproval"],
  fallingBack: ["validating", "recoverable", "awaitingCompletion"],
  screening: [
    "reserving",
    "dispatching",
    "awaitingApproval",
    "awaitingCompletion",
    "awaitingReconciliation",
    "prepared",
    "validating",
    "recoverable",
    "fallingBack",
    "stopping",
  ],
  reserving: ["screening"],
  dispatching: ["screening", "awaitingReconciliation", "stopping"],
  awaitingClarification: ["admitted"],
  awaitingApproval: ["accepted", "degraded", "rejected", "admitted", "prepared", "screening", "recoverable"],
  awaitingCompletion: ["screening"],
  awaitingReconciliation: ["screening", "stopping"],
};
const ANYWHERE = ["cancelled", "failed", "transferred"];

describe("the generated paths", () => {
  test("take every edge", () => {
    expect(Object.keys(edge).filter((id) => !taken.some(({ transition }) => transition === id))).toEqual([]);
  });

  test("give only the reasons that an edge's contract allows", () => {
    const isAllowed = ({ transition, reason }: (typeof taken)[number]): boolean => {
      const allowed: string[] = contracts[transition!]!.reasons;
      const isCause = reason !== CAUSE && !(reason in ADVANCES);
      return (reason !== CAUSE && allowed.includes(reason)) || (isCause && allowed.includes(CAUSE));
    };
    expect(taken.filter((one) => !isAllowed(one))).toEqual([]);
  });

  test("go from each state to just the states that it may lead to", () => {
    const found = taken
      .filter(({ from, to }) => from !== to && !ANYWHERE.includes(to))
      .map(({ from, to }) => `${from} > ${to}`);
    expect(new Set(found)).toEqual(
      new Set(Object.entries(WAYS).flatMap(([from, tos]) => tos.map((to) => `${from} > ${to}`))),
    );
  });
});

eachStore((open) => {
  test.each(covering.map(([setting, paths]) => ({ name: setting.name, setting, paths })))(
    "a real run takes the edges of each path with $name",
    async ({ setting, paths }) => {
      const store = open();
      expect(paths.length, "This setting adds no edge.").toBeGreaterThan(0);
      for (const path of paths) {
        const { history, result } = await replay(store, setting, path);
        const edges = history.flatMap(({ transition, from, to, reason }) =>
          transition ? [{ transition, from, to, reason }] : [],
        );
        const { state, context } = path.at(-1)!.record;
        const { modelCalls = 0, toolCalls = 0 } = context.spent;
        expect(edges, storyOf(path)).toEqual(path.flatMap((place) => place.edges));
        expect(result, storyOf(path)).toMatchObject({ status: state, usage: { modelCalls, toolCalls } });
      }
    },
  );
});
