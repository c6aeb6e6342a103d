import { useLayoutEffect, useMemo, useRef } from "preact/hooks";
import type { EdgeId } from "../../../machines/edges.ts";
import type { ControlEvent } from "../../../run/control-event.ts";
import { decisionText } from "../../decisions.ts";
import { childHeadline, LONG_WORK_HEADLINES } from "../../long-work.ts";
import { Text } from "../parts.tsx";
import { stepOf, store } from "../store.ts";
import { between, figure, toneOf } from "../wording.ts";

const PAGE_STEPS = 10;

export function headlineOf({ kind, call, from, to, trigger, transition }: ControlEvent): string {
  if (kind === "ignored") return `Ignored ${trigger}`;
  if (call) return childHeadline(call) ?? `Tool ${call.tool}: ${call.status}`;
  return LONG_WORK_HEADLINES[transition as EdgeId] ?? (from === to ? `${to}: ${transition}` : `${from} → ${to}`);
}

function row(events: ControlEvent[], at: number, isSelected: boolean) {
  const event = events[at] as ControlEvent;
  const decision = decisionText(event, events);
  return (
    <li
      key={at}
      id={`step-${at}`}
      role="option"
      aria-selected={isSelected}
      class={`tone-${toneOf(event)}`}
      onClick={() => store.trigger.stepped({ to: at })}
    >
      <Text of={headlineOf(event)} />
      <time class="muted small">+{between(events[0]?.at ?? event.at, event.at)}</time>
      <code class="muted">{decision ? <Text of={decision} /> : event.reason}</code>
    </li>
  );
}

export function Timeline({ events, step }: { events: ControlEvent[]; step: number }) {
  const list = useRef<HTMLOListElement>(null);
  // Rows that stay the same object are not looked at again, so a step redraws two of them.
  const rows = useMemo(() => events.map((_, at) => row(events, at, false)), [events]);
  const last = events.length - 1;

  // Only the list scrolls: `scrollIntoView` would pull the whole page along whenever the run moves.
  useLayoutEffect(() => {
    const [outer, inner] = [list.current, list.current?.children[step]].map((node) => node?.getBoundingClientRect());
    if (outer && inner)
      list.current?.scrollBy(0, Math.min(0, inner.top - outer.top) + Math.max(0, inner.bottom - outer.bottom));
  }, [step]);

  function onKeyDown(event: KeyboardEvent): void {
    const by = { ArrowUp: -1, ArrowDown: 1, PageUp: -PAGE_STEPS, PageDown: PAGE_STEPS, Home: -last, End: last }[
      event.key
    ];
    if (by === undefined) return;
    event.preventDefault();
    store.trigger.stepped({ to: stepOf(store.getSnapshot().context) + by });
  }

  const button = (label: string, path: string, to: number) => (
    <button type="button" class="icon" aria-label={label} title={label} onClick={() => store.trigger.stepped({ to })}>
      <svg viewBox="0 0 16 16" aria-hidden="true">
        <path d={path} />
      </svg>
    </button>
  );

  return (
    <section class="card flush timeline">
      <header>
        <h2>Timeline</h2>
        <span class="muted small">
          {figure(step + 1)} of {figure(events.length)}
        </span>
        {button("First event", "M4 3v10M12 3L7 8l5 5", 0)}
        {button("Previous event", "M10 3L5 8l5 5", step - 1)}
        {button("Next event", "M6 3l5 5-5 5", step + 1)}
        {button("Newest event", "M12 3v10M4 3l5 5-5 5", last)}
      </header>
      <ol
        ref={list}
        role="listbox"
        aria-label="Events"
        aria-activedescendant={`step-${step}`}
        tabIndex={0}
        onKeyDown={onKeyDown}
      >
        {rows.with(step, row(events, step, true))}
      </ol>
    </section>
  );
}
