import type { ControlEvent, RunView } from "pawl";
import type { ChatEffect, Effect } from "./effects.ts";

export interface ChatRecord {
  number: number;
  /** The runs that were acknowledged, by turn. */
  sent: string[];
  /** The thread's turns, in the order in which the store has them. */
  stored: { run: RunView; history: ControlEvent[] }[];
}

function* orderFaults({ sent, stored }: ChatRecord, effects: ChatEffect[]): Generator<string> {
  const order = stored.map(({ run }) => sent.indexOf(run.runId));
  for (const turn of sent.keys()) if (!order.includes(turn)) yield `turn ${turn} was acknowledged and is lost`;
  if (order.length > sent.length) yield `has ${order.length} turns, and ${sent.length} were sent`;
  for (const { run } of stored) if (run.status !== "accepted") yield `has a turn that is ${run.status}, ${run.runId}`;
  const requests = effects.flatMap((effect) => (effect.kind === "request" ? [effect.turns] : []));
  for (const turns of requests)
    if (turns.some((turn, at) => turn !== order[at]))
      yield `was stored as ${order.join()}, and a request is out of order: ${turns.join()}`;
  for (const turn of order)
    if (!requests.some((turns) => turns.at(-1) === turn)) yield `never put turn ${turn} to the model`;
}

/** The stretches in which a run had a model call or a write open. All processes read one machine's clock. */
function stretchesOf({ run: { runId }, history }: ChatRecord["stored"][number]) {
  const steps = history.filter(({ kind }) => kind === "transition");
  return steps.flatMap(({ to, at }, index) =>
    to === "invoking" || to === "dispatching" ? [{ runId, from: at, until: steps[index + 1]?.at ?? at }] : [],
  );
}

function* overlapFaults({ stored }: ChatRecord): Generator<string> {
  const stretches = stored.flatMap(stretchesOf);
  for (const one of stretches) {
    const other = stretches.find(({ runId, from, until }) => runId > one.runId && from < one.until && one.from < until);
    if (other) yield `had ${one.runId} and ${other.runId} at work at once`;
  }
}

function* paymentFaults({ stored }: ChatRecord, effects: ChatEffect[], knownRepeats: Set<string>): Generator<string> {
  const payers = effects.flatMap((effect) => (effect.kind === "payment" ? [effect.runId] : []));
  // Each turn proposes one call, so an approval of a repeat stands for one payment.
  const unseen = payers.length - new Set(payers.filter((runId) => knownRepeats.has(runId))).size;
  if (unseen > 1) yield `was paid ${payers.length} times, and nobody saw that ${unseen - 1} of them were repeats`;
  const receipts = stored.flatMap(({ run }) => run.receipts).length;
  if (receipts !== payers.length) yield `has ${receipts} receipts for ${payers.length} payments`;
}

/** Holds each thread against what the model and the bank saw. No sentence means that all is well. */
export function judgeChats(chats: ChatRecord[], log: Effect[], knownRepeats: Set<string>): string[] {
  return chats.flatMap((chat) => {
    const effects = log.filter((effect): effect is ChatEffect => "chat" in effect && effect.chat === chat.number);
    const faults = [
      ...orderFaults(chat, effects),
      ...overlapFaults(chat),
      ...paymentFaults(chat, effects, knownRepeats),
    ];
    return faults.map((fault) => `Chat ${chat.number} ${fault}.`);
  });
}
