import { useEffect, useState } from "preact/hooks";
import type { CheckResult } from "../../run/checks.ts";
import type { ControlEvent } from "../../run/control-event.ts";
import { describeReason } from "../../run/reasons.ts";
import { tokensText } from "../figures.ts";
import { correctionOf, decisionText } from "../decisions.ts";
import { amountsText } from "../family.ts";
import { linkTo } from "./address.ts";
import { Changes } from "./editor.tsx";
import { Facts, Message, Text, Value } from "./parts.tsx";
import { ask } from "./requests.ts";
import { headlineOf } from "./timeline.tsx";
import { moment } from "./wording.ts";

/** So that a held key does not ask for the payloads of every event that it passes. */
const SETTLE_MS = 60;

/** The payloads behind an event, each once, by what to call it. */
function refsOf({ evidence, call, prompt, candidate, to, transition, checks }: ControlEvent): [string, string][] {
  const isAboutPrompt = transition === "prepare" || to === "invoking";
  const all = {
    // What went wrong comes before what it was found in.
    detail: undefined,
    ...evidence,
    ...call?.refs,
    ...(isAboutPrompt && { prompt }),
    ...(checks && !call && !evidence?.value && { candidate }),
  };
  return Object.entries(all).filter((entry): entry is [string, string] => typeof entry[1] === "string");
}

function Payloads({ event }: { event: ControlEvent }) {
  const refs = refsOf(event);
  const correction = correctionOf(event);
  const wanted = [...refs.map(([, ref]) => ref), ...Object.values(correction ?? {})];
  const [found, setFound] = useState<{ values?: Record<string, unknown>; problem?: string }>({});
  useEffect(() => {
    if (wanted.length === 0) return undefined;
    const search = new URLSearchParams(wanted.map((ref) => ["ref", ref])).toString();
    const load = (): Promise<void> =>
      ask<Record<string, unknown>>(`runs/${event.runId}/payloads?${search}`).then(
        (values) => setFound({ values }),
        (error: Error) => setFound({ problem: error.message }),
      );
    const timer = setTimeout(() => void load(), SETTLE_MS);
    return () => clearTimeout(timer);
  }, []);
  const { values, problem } = found;
  if (problem)
    return (
      <p class="notice tone-failed">
        <Message of={problem} />
      </p>
    );
  const shown = ([name, ref]: [string, string]) =>
    values && ref in values ? (
      <Value label={name} of={values[ref]} />
    ) : (
      <p class="muted">The {name} is no longer stored.</p>
    );
  if (!values) return null;
  return (
    <>
      {correction && correction.from in values && correction.to in values && (
        <Changes label="What the reviewer changed" from={values[correction.from]} to={values[correction.to]} />
      )}
      {refs.map(shown)}
    </>
  );
}

function Check({ check: { code, layer, status, onFail } }: { check: CheckResult }) {
  return (
    <li>
      <span class={`status tone-${status === "passed" ? "accepted" : "failed"}`}>{status}</span>
      <code>{code}</code>
      <span class="muted small">{status === "passed" ? layer : `${layer}, ${onFail}`}</span>
    </li>
  );
}

export function Step({ event, events }: { event: ControlEvent; events: ControlEvent[] }) {
  const { reason, cause, transition, trigger, owner, attempt, usage, checks, call, stage, at } = event;
  return (
    <section class="card step" aria-label="Event" tabIndex={0}>
      <h2>
        <Text of={headlineOf(event)} />
      </h2>
      <p>
        <code>{reason}</code> {describeReason(reason) ?? "One of the workflow's own checks or guards gave this code."}
      </p>
      {checks && (
        <ul class="plain checks" aria-label="Checks">
          {checks
            .toSorted((a, b) => Number(a.status === "passed") - Number(b.status === "passed"))
            .map((check) => (
              <Check check={check} />
            ))}
        </ul>
      )}
      {call?.child && <a href={linkTo("runs", call.child.runId)}>Open the child run</a>}
      <Payloads key={`${event.id} ${event.kind} ${at}`} event={event} />
      <Facts
        of={{
          Edge: transition,
          Trigger: trigger,
          "Decided by": owner,
          Cause: cause,
          Decision: decisionText(event, events),
          Stage: stage,
          Risk: call?.risk,
          Share: call?.child?.share && amountsText(call.child.share),
          Spent: call?.child?.spent && amountsText(call.child.spent),
          Model: attempt?.model,
          Asked: attempt?.consulting && `as ${attempt.consulting}`,
          Usage: usage && tokensText(usage),
          At: moment(at),
        }}
      />
    </section>
  );
}
