import type { createInspector } from "@statelyai/inspect";
import { chartEdges, chartStates } from "../machines/graph.ts";
import type { ControlEvent } from "../run/control-event.ts";
import { isTerminal, type State } from "../run/states.ts";
import type { Client } from "../runtime/api/client.ts";

// The inspector's page is hosted elsewhere, so it is given fields by name, and never a run's context or a whole event.

/** What `createInspector` and its kin return. */
export type Inspector = Pick<ReturnType<typeof createInspector>, "actor" | "event" | "snapshot">;

const MACHINE_ID = "controlLoop";

function transitionsFrom(state: State | undefined): object {
  const lists: Record<"on" | "after", Record<string, object[]>> & { always: object[] } = {
    on: {},
    after: {},
    always: [],
  };
  for (const { id, from, to, trigger, guard, actions } of chartEdges) {
    if (from !== state) continue;
    const [, delay] = trigger.split("after ");
    const [table, key] = delay ? [lists.after, delay] : [lists.on, trigger];
    const list = trigger === "always" ? lists.always : (table[key] ??= []);
    list.push({ target: to && (from ? to : `.${to}`), guard, actions, description: id });
  }
  return lists;
}

/** The machine's own config would show each combined guard as a bare "and". */
function definition(): object {
  const states = chartStates.map(({ name, kind, description }) => [
    name,
    { description, ...(kind === "terminal" ? { type: "final" } : transitionsFrom(name)) },
  ]);
  return { id: MACHINE_ID, initial: "received", states: Object.fromEntries(states), ...transitionsFrom(undefined) };
}

/** Takes one run's events in order. */
function feeder(inspector: Inspector): (event: ControlEvent) => void {
  let isIntroduced = false;
  return ({ kind, runId, workflow, sequence, transition, from, to, trigger, owner, reason, checks, budget }) => {
    if (kind !== "transition") return;
    if (!isIntroduced) {
      // The inspector reads a definition only from something shaped like an actor.
      const actor = { sessionId: runId, logic: { config: definition() } };
      inspector.actor(actor as never, { status: "active", value: from, context: { runId, workflow } });
      isIntroduced = true;
    }
    const results = checks?.map(({ code, status }) => ({ code, status }));
    const event = { type: trigger, edge: transition, owner, reason, checks: results };
    const context = { runId, workflow, sequence, spent: { ...budget.after } };
    inspector.event(runId, event);
    inspector.snapshot(runId, { status: isTerminal(to) ? "done" : "active", value: to, context }, { event });
  };
}

/** Sends the inspector the chart, and then each state in one run's stored history. */
export function inspectHistory(inspector: Inspector, events: readonly ControlEvent[]): void {
  events.forEach(feeder(inspector));
}

/** The same for a run as it is committed, from its start and through its waits. Resolves at its end, or on abort. */
export async function inspectRun(
  inspector: Inspector,
  harness: Pick<Client, "stream">,
  runId: string,
  { signal }: { signal?: AbortSignal } = {},
): Promise<void> {
  const feed = feeder(inspector);
  for await (const item of harness.stream(runId, { follow: true, signal })) if (item.type === "event") feed(item.event);
}
