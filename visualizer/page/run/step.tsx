import type { ControlEvent } from "../../../run/control-event.ts";
import { describeReason } from "../../../run/reasons.ts";
import { correctionOf, decisionText } from "../../decisions.ts";
import { amountsText } from "../../family.ts";
import { type CostUnit, costText, tokensText } from "../../figures.ts";
import { costOf } from "../../headlines.ts";
import { linkTo, linkToEvent } from "../address.ts";
import { Sent } from "../conversation/sent.tsx";
import { Changes } from "../inbox/editor.tsx";
import { Checks, Facts, Problem, Text, Value } from "../parts.tsx";
import { useAnswer } from "../requests.ts";
import { moment } from "../wording.ts";
import { headlineOf } from "./timeline.tsx";

/** The payloads behind an event, each once, by what to call it. A model call shows its own reply. */
function refsOf(
  { evidence, call, prompt, candidate, transition, checks }: ControlEvent,
  isCall: boolean,
): [string, string][] {
  const all = {
    // What went wrong comes before what it was found in.
    detail: undefined,
    ...evidence,
    ...call?.refs,
    ...(isCall && { reply: undefined }),
    ...(transition === "prepare" && { prompt }),
    ...(checks && !isCall && !call && !evidence?.value && { candidate }),
  };
  return Object.entries(all).filter((entry): entry is [string, string] => typeof entry[1] === "string");
}

function Payloads({ event, isCall }: { event: ControlEvent; isCall: boolean }) {
  const refs = refsOf(event, isCall);
  const correction = correctionOf(event);
  const wanted = [...refs.map(([, ref]) => ref), ...Object.values(correction ?? {})];
  const search = new URLSearchParams(wanted.map((ref) => ["ref", ref])).toString();
  const { answer: values, problem } = useAnswer<Record<string, unknown>>(
    search ? `runs/${event.runId}/payloads?${search}` : undefined,
  );
  if (!values) return <Problem of={problem} />;
  const shown = ([name, ref]: [string, string]) =>
    ref in values ? <Value label={name} of={values[ref]} /> : <p class="muted">The {name} is no longer stored.</p>;
  return (
    <>
      {correction && correction.from in values && correction.to in values && (
        <Changes label="What the reviewer changed" from={values[correction.from]} to={values[correction.to]} />
      )}
      {refs.map(shown)}
    </>
  );
}

export function Step({ events, at, unit }: { events: ControlEvent[]; at: number; unit: CostUnit }) {
  const event = events[at] as ControlEvent;
  const { runId, reason, cause, transition, trigger, owner, attempt, usage, checks = [], call, stage } = event;
  const ofAttempt = attempt?.id === undefined || call ? [] : events.filter((each) => each.attempt?.id === attempt.id);
  const isCall = ofAttempt[0]?.attempt?.entry !== undefined && (ofAttempt[0] === event || usage !== undefined);
  const money = (cost: number): string => costText(cost, unit);
  return (
    <section class="card step" aria-label="Event" tabIndex={0}>
      <header>
        <h2>
          <Text of={headlineOf(event)} />
        </h2>
        <a class="small" href={linkToEvent(runId, at)}>
          Link to this event
        </a>
      </header>
      <p>
        <code>{reason}</code> {describeReason(reason) ?? "One of the workflow's own checks or guards gave this code."}
      </p>
      <Checks of={checks} />
      {call?.child && <a href={linkTo("runs", call.child.runId)}>Open the child run</a>}
      <Payloads event={event} isCall={isCall} />
      {isCall && (
        <Sent
          key={attempt?.id}
          path={`runs/${runId}`}
          attemptId={attempt?.id ?? ""}
          hasEnded={ofAttempt.some((each) => each.usage)}
        />
      )}
      <Facts
        of={{
          Edge: transition,
          Trigger: trigger,
          "Decided by": owner,
          Cause: cause,
          Decision: decisionText(event, events),
          Stage: stage,
          Risk: call?.risk,
          Share: call?.child?.share && amountsText(call.child.share, money),
          Spent: call?.child?.spent && amountsText(call.child.spent, money),
          Model: isCall ? undefined : attempt?.model,
          Asked: attempt?.consulting && `as ${attempt.consulting}`,
          Usage: usage && !isCall ? tokensText(usage) : undefined,
          Cost: usage && costOf(event) > 0 ? money(costOf(event)) : undefined,
          At: moment(event.at),
        }}
      />
    </section>
  );
}
