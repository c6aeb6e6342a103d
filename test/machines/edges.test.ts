import { expect, test } from "vitest";
import { CAUSE, edge } from "../../machines/edges.ts";
import { controlLoop } from "../../machines/xstate.ts";
import { describeReason } from "../../run/reasons.ts";

const transitions = [controlLoop.root, ...Object.values(controlLoop.root.states)].flatMap((node) => [
  ...[...node.transitions.values()].flat(),
  ...(node.always ?? []),
]);

test("every edge of the chart carries a contract from the table", () => {
  const contracts = new Set<unknown>(Object.values(edge));
  const bare = transitions.filter(({ meta }) => !contracts.has(meta));
  expect(bare.map(({ source, eventType }) => `${source.key} on ${eventType || "always"}`)).toEqual([]);
});

test("every contract belongs to exactly one edge", () => {
  expect(transitions.map(({ meta }) => String(meta?.id)).sort()).toEqual(Object.keys(edge).sort());
});

test("every contract gives at least one reason, and each has a meaning", () => {
  const isSound = (reasons: string[]) =>
    reasons.length > 0 && reasons.every((code) => code === CAUSE || describeReason(code));
  expect(Object.values(edge).filter(({ reasons }) => !isSound(reasons))).toEqual([]);
});
