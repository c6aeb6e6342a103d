import { type ControlEvent, createHarness, type Harness, type RunTree, type RunView, type Store } from "pawl";
import { exportRun, replay } from "pawl/replay";
import { scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { USUAL_ORDER } from "./outside.ts";
import { type Mode, simulate } from "./simulation.ts";
import { defineTreeWorkflows } from "./trees/workflows.ts";
import { type Answer, defineWorkflows } from "./workflows.ts";
import { price } from "./world.ts";

// Whatever crashes, races and outages did to a run, replaying it unchanged has to give the same run.
// For more seeds: REPLAY_SEEDS=200 npx vitest run test/simulator/replay

const SEEDS = Number(process.env.REPLAY_SEEDS ?? 8);
const FIRST_SEED = Number(process.env.REPLAY_FIRST_SEED ?? 1);

let isInThread = false;
let reached: string[] = [];
const unreachable = (what: string) => async () => void reached.push(what);
/** What the run's fallback gave, or undefined if it threw. */
let fallen: Answer | undefined;

/** The simulator's own code fails at random. This is the same code on a good day. */
const calm = {
  work: async () => {},
  ponder: async () => {},
  lookUp: () => true as const,
  guard: () => true,
  evidence: () => undefined,
  moreTools: () => ({}),
  planned: (serial: number) => (isInThread ? USUAL_ORDER : { serial, contact: "none" }),
  fallback: async () => fallen ?? Promise.reject(new Error("No stock answer.")),
  read: unreachable("read"),
  write: unreachable("write"),
  submit: unreachable("submit"),
};
const workflows = [...Object.values(defineWorkflows(() => calm)), ...defineTreeWorkflows(() => calm)];

/** A replay runs a workflow's code again, so it can't be expected to fail by the same chance. */
function hadBadLuck(event: ControlEvent): boolean {
  const { trigger, checks = [], kind } = event;
  const isGuardrailAway = checks.some(({ code, status }) => code === "reachable" && status === "errored");
  return kind !== "ignored" && (trigger === "actor.faulted" || trigger === "request.blocked" || isGuardrailAway);
}

const usedBy = ({ usage }: RunView): string => [usage.modelCalls, usage.toolCalls, usage.cost].join("/");
const idsIn = ({ runId, children }: RunTree): string[] => [runId, ...children.flatMap(idsIn)];

async function replayAllOf(store: Store, seed: number, edges: Set<string>, faults: string[]): Promise<void> {
  const model = scriptedModel([]);
  const meter = {
    price,
    reserve: async () => !reached.push("meter"),
    settle: unreachable("meter"),
    release: unreachable("meter"),
  };
  const harness: Harness = createHarness({ workflows, store, model, meter, timeouts: { codeMs: 5 } });
  for (const { runId } of await harness.runs.list()) {
    const tree = await harness.tree(runId);
    if (tree.ancestors) continue;
    const events = (await Promise.all(idsIn(tree).map((id) => harness.history(id)))).flat();
    if (events.some(hadBadLuck)) continue;
    const value = events.find((event) => event.transition === "receiveFallback" && event.runId === runId)?.evidence
      ?.value;
    fallen = value === undefined ? undefined : ((await harness.payloads(runId, [value]))[value] as Answer);

    for (const source of [runId, await exportRun(harness, runId)]) {
      const { verdict, difference, before, after } = await replay(harness, source);
      const where = `seed ${seed}, ${runId}${source === runId ? "" : ", exported"}`;
      if (verdict !== "same") faults.push(`${where}: ${JSON.stringify(difference)}`);
      else if (usedBy(after) !== usedBy(before)) faults.push(`${where}: used ${usedBy(after)}, not ${usedBy(before)}`);
    }
    for (const { transition } of events) edges.add(transition ?? "");
  }
  if (model.calls.length > 0) reached.push("model");
}

test.each<[string, Mode, string[]]>([
  ["that stand alone", {}, ["loseAttempt", "dispatchWrite"]],
  ["in threads", { threads: true }, ["decideCall"]],
  ["under rules", { rules: true }, ["approveByRule", "countVote"]],
  ["in threads under rules", { threads: true, rules: true }, ["holdReservation"]],
  ["with children", { trees: true }, ["completeCall", "steer"]],
])(
  "the simulator's runs %s replay as they ran",
  async (_, mode, someEdges) => {
    const edges = new Set<string>();
    const faults: string[] = [];
    reached = [];
    isInThread = mode.threads === true;
    for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++)
      await simulate(seed, { ...mode, afterwards: (store) => replayAllOf(store, seed, edges, faults) });
    expect(faults).toEqual([]);
    expect(reached).toEqual([]);
    expect([...edges]).toEqual(expect.arrayContaining(someEdges));
  },
  1_800_000,
);
