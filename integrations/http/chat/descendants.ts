import { unless } from "../../../base/errors.ts";
import type { Denial } from "../../../run/result.ts";
import type { PendingCall } from "../../../runtime/api/stream-extras/items.ts";
import type { Visit } from "../endpoint.ts";
import type { ChatEvent, ClientCalls } from "./client-calls.ts";
import { callIdBelow } from "./ids.ts";

/** The calls of the runs below a message's own, each under the id that the root's receipts have for it. */
export interface Descendants {
  events: ChatEvent[];
  pending: PendingCall[];
  denials: Denial[];
}

/** A child may not be stored yet. One that can't be read has failed its parent's call, and the message shows that. */
const unlessUnreadable = unless(
  "run_not_found",
  "payload_erased",
  "record_corrupt",
  "format_too_new",
  "unknown_workflow",
);

/** Reads these runs and all below them as they stand. It waits for none. */
export async function readDescendants(
  visit: Visit,
  children: string[],
  clientCalls: ClientCalls,
): Promise<Descendants> {
  const { client, signal } = visit;
  const found: Descendants = { events: [], pending: [], denials: [] };
  const runIds = new Set(children);

  async function read(runId: string): Promise<void> {
    const named = <Call extends { id: string }>(call: Call): Call => ({ ...call, id: callIdBelow(runId, call.id) });
    for await (const item of clientCalls.markIn(client.stream(runId, { include: ["pending", "current"], signal }))) {
      if (item.type === "current") return;
      if (item.type === "pending") found.pending.push(...item.calls.map(named));
      if (item.type === "result")
        found.denials.push(
          ...item.result.denials.map((each) => ({ ...each, callId: callIdBelow(runId, each.callId) })),
        );
      if (item.type !== "event") continue;
      const { call, approvals } = item.event;
      if (call?.child) runIds.add(call.child.runId);
      if (call || approvals) found.events.push({ ...item.event, call: call && named(call) });
    }
  }

  for (const runId of runIds) await read(runId).catch(unlessUnreadable);
  return found;
}
