import type { VNode } from "preact";
import { useMemo } from "preact/hooks";
import type { ControlEvent } from "../../../run/control-event.ts";
import { describeReason } from "../../../run/reasons.ts";
import type { Item } from "../../api/conversation.ts";
import type { Story } from "../../api/runs.ts";
import { decisionText } from "../../decisions.ts";
import { amountsText } from "../../family.ts";
import { type CostUnit, costText, tokensText } from "../../figures.ts";
import { costOf, headlineOf, limitsOf, needsReason } from "../../headlines.ts";
import { type Address, linkTo, linkToEvent, linkWith } from "../address.ts";
import { Checks, Text, Value } from "../parts.tsx";
import { between, toneOf } from "../wording.ts";
import { CallDialog, callsIn, type ModelCall } from "./calls.tsx";
import { Blocks, Said } from "./passage.tsx";

interface ConversationProps {
  address: Address;
  story: Story;
  /** The run's or the replay's, in the API. */
  path: string;
  unit: CostUnit;
  /** A replay has no timeline and no children to link to, and names its open call apart from the original's. */
  replay?: { /** The number of the first event that differs. */ differsAt?: number };
}

/** What every row is drawn with. */
interface Context extends Omit<ConversationProps, "story" | "path"> {
  events: ControlEvent[];
  calls: Map<string, ModelCall>;
  replies: Map<string | undefined, Item>;
  titleOf: (event: ControlEvent) => string;
}

const paramOf = (replay: unknown): string => (replay ? "replayed" : "call");

const bodyOf = (item?: Item) => item?.passages.map((passage) => <Blocks passage={passage} />);

function reasonOf({ reason, cause }: ControlEvent) {
  return (
    <p class="muted">
      <code>{reason}</code> {cause && `on ${cause}. `}
      {describeReason(reason)}
    </p>
  );
}

/** The time since the run began, which leads to the event in the timeline. */
function timeOf({ events, replay }: Context, at: number) {
  const { runId, at: time } = events[at] as ControlEvent;
  return (
    !replay && (
      <a class="when small" href={linkToEvent(runId, at)} title="See this event on the chart">
        +{between(events[0]?.at ?? time, time)}
      </a>
    )
  );
}

function spendingOf(event: ControlEvent, unit: CostUnit): string {
  const cost = costOf(event);
  return [event.usage && tokensText(event.usage), cost > 0 && costText(cost, unit)].filter(Boolean).join(" · ");
}

function callRow(context: Context, at: number, { id, number, title, opening, closing }: ModelCall) {
  const { address, unit, replay, events, calls, replies } = context;

  const facts = [
    opening.attempt?.model,
    closing && spendingOf(closing, unit),
    closing && !replay && between(opening.at, closing.at),
  ];
  const isInFlight = events.at(-1)?.to === "invoking" && calls.size === number;
  const hasFailed = closing && !closing.evidence?.reply;

  return (
    <article class={`model-call${opening.attempt?.consulting ? " is-aside" : ""}`} aria-label={title}>
      <header>
        <h3>
          <Text of={title} />
        </h3>
        <a class="small" href={linkWith(address, { call: undefined, replayed: undefined, [paramOf(replay)]: id })}>
          What was sent
        </a>
        {timeOf(context, at)}
      </header>
      {hasFailed && <div class="notice tone-failed">{reasonOf(closing)}</div>}
      {bodyOf(replies.get(id))}
      {!closing && (
        <p class="muted">{isInFlight ? "No reply is recorded yet." : "The run went on without its reply."}</p>
      )}
      <footer class="muted small">
        <Text of={facts.filter(Boolean).join(" · ")} />
      </footer>
    </article>
  );
}

function eventRow(context: Context, item: Item & { kind: "result" | "note" }) {
  const { events, unit, replay, titleOf } = context;
  const event = events[item.at] as ControlEvent;
  const { call, checks = [], to, route } = event;
  const spent = call?.child?.spent;
  const aside = item.kind === "result" ? item.gist : (decisionText(event, events) ?? (to === "routed" && route));
  // The edge that leads out of a failure repeats its reason, which stands just above.
  const isExplained = events[item.at - 1]?.reason === event.reason && !call;
  return (
    <article class={`happening tone-${toneOf(event)}`}>
      <header>
        <h3>
          <Text of={titleOf(event)} />
        </h3>
        <span class={item.kind === "result" ? "gist code muted" : "muted"}>{aside && <Text of={aside} />}</span>
        {timeOf(context, item.at)}
      </header>
      {needsReason(event) && !isExplained && reasonOf(event)}
      <Checks of={to === "accepted" ? checks : checks.filter(({ status }) => status !== "passed")} />
      {event.usage && <p class="muted small">{spendingOf(event, unit)}</p>}
      {bodyOf(item)}
      {item.kind === "note" && <Value label="What the reviewer changed" of={item.changes?.join("\n")} />}
      {call?.child && !replay && (
        <p class="small">
          <a href={linkTo("runs", call.child.runId)}>Open the child run</a>{" "}
          <span class="muted">{spent && amountsText(spent, (cost) => costText(cost, unit))}</span>
        </p>
      )}
    </article>
  );
}

function rowOf(context: Context, item: Item, hasPrompt: boolean): VNode | VNode[] | undefined {
  if (item.kind === "sent") return item.passages.map((passage) => <Said passage={passage} />);
  if (item.kind === "result" || item.kind === "note") return eventRow(context, item);
  if (item.kind === "input")
    return (
      <details class="input" open={!hasPrompt}>
        <summary>
          Input{" "}
          <span class="gist muted">
            <Text of={item.gist} />
          </span>
        </summary>
        {bodyOf(item)}
      </details>
    );
  if (item.kind === "shown")
    return (
      <article class="happening tone-accepted">
        <h3>
          What the model was shown of <Text of={item.tool} />
        </h3>
        {bodyOf(item)}
      </article>
    );
  const call = context.calls.get(context.events[item.at]?.attempt?.id ?? "");
  return item.kind === "call" && call ? callRow(context, item.at, call) : undefined;
}

export function Conversation({ story, path, ...shown }: ConversationProps) {
  const { address, replay } = shown;
  const { events, items } = story;
  const calls = useMemo(() => callsIn(story), [items]);
  // Rows that stay the same objects are not looked at again, so asking for news costs nothing while there is none.
  const rows = useMemo(() => {
    const limits = limitsOf(events);
    const replies = new Map(
      items.flatMap((item) => (item.kind === "reply" ? [[events[item.at]?.attempt?.id, item]] : [])),
    );
    const context: Context = { ...shown, events, calls, replies, titleOf: (event) => headlineOf(event, limits).title };
    const hasPrompt = items.some(({ kind }) => kind === "sent");
    const drawn = items.map((item) => rowOf(context, item, hasPrompt));
    const { differsAt } = replay ?? {};
    if (differsAt === undefined) return drawn;
    const before = items.filter(({ at }) => (events[at]?.sequence ?? 0) < differsAt).length;
    return drawn.toSpliced(before, 0, <p class="divider small">From here on it differs</p>);
  }, [items, address.query.tab, address.query.version]);
  return (
    <>
      <section class="card conversation" aria-label={replay ? "Replayed conversation" : "Conversation"}>
        {rows}
      </section>
      <CallDialog address={address} param={paramOf(replay)} path={path} calls={calls} />
    </>
  );
}
