import type { ControlEvent } from "../../../run/control-event.ts";
import type { Story } from "../../api/runs.ts";
import { type Address, linkWith } from "../address.ts";
import { Dialog, Text } from "../parts.tsx";
import { Sent } from "./sent.tsx";

export interface ModelCall {
  id: string;
  /** From 1. */
  number: number;
  /** Such as "Call 3 · repair". */
  title: string;
  opening: ControlEvent;
  closing?: ControlEvent;
}

const PURPOSES: Record<string, string | undefined> = {
  first: undefined,
  turn: undefined,
  replay: "tried again",
  regenerate: "regeneration",
  reprepare: "fresh context",
  replan: "new plan",
  reroute: "another route",
  clarify: "after an answer",
  compact: "after a compaction",
  steer: "after steering",
  repair: "repair",
};

function purposeOf({ attempt }: ControlEvent): string | undefined {
  if (!attempt?.consulting) return attempt && PURPOSES[attempt.type];
  // The router's and the summariser's names are in brackets, which no check's code can be.
  return /^\((.*)\)$/.exec(attempt.consulting)?.[1] ?? `judge ${attempt.consulting}`;
}

/** A run's model calls in order, by their attempts' ids. */
export function callsIn({ events, items }: Story): Map<string, ModelCall> {
  const calls = new Map<string, ModelCall>();
  for (const { kind, at } of items) {
    const event = events[at] as ControlEvent;
    const id = event.attempt?.id ?? "";
    if (kind === "call")
      calls.set(id, {
        id,
        number: calls.size + 1,
        opening: event,
        title: [`Call ${calls.size + 1}`, purposeOf(event)].filter(Boolean).join(" · "),
      });
    else if (kind === "reply") Object.assign(calls.get(id) ?? {}, { closing: event });
  }
  return calls;
}

interface CallDialogProps {
  address: Address;
  /** The part of the address's query that names the call. */
  param: string;
  path: string;
  calls: Map<string, ModelCall>;
}

/** The call that the address names, if it names one. */
export function CallDialog({ address, param, path, calls }: CallDialogProps) {
  const all = [...calls.values()];
  const at = all.findIndex(({ id }) => id === address.query[param]);
  const call = all[at];
  if (!call) return null;
  const show = (id?: string): void => location.replace(linkWith(address, { [param]: id }));
  const step = (name: string, to?: ModelCall) => (
    <button type="button" disabled={!to} onClick={() => show(to?.id)}>
      {name}
    </button>
  );
  return (
    <Dialog
      kind="wide"
      title={<Text of={call.title} />}
      buttons={[step("Previous", all[at - 1]), step("Next", all[at + 1])]}
      onClose={() => show()}
    >
      <Sent key={call.id} path={path} attemptId={call.id} hasEnded={call.closing !== undefined} />
    </Dialog>
  );
}
