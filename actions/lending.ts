import { spend } from "../run/budget.ts";
import { turnNeeds } from "../run/needs.ts";
import type { Child, RunContext } from "../run/record.ts";
import { sharesFor } from "../run/shares.ts";
import { liveChildren } from "../run/turn.ts";
import { changeCalls } from "./turn.ts";
import type { Update } from "./update.ts";

/** Gives each child that has just been dispatched its number and its share of the budget. */
export function lendToChildren(context: RunContext): Update {
  const { childCount = 0, lent = {} } = context;
  const starting = liveChildren(context).flatMap(({ child }) => (child && child.number === undefined ? child : []));
  const shares = sharesFor(context, starting, turnNeeds(context));
  const started = changeCalls(context, (call) => {
    const at = starting.indexOf(call.child as Child);
    return at < 0
      ? call
      : { ...call, child: { ...(call.child as Child), number: childCount + at + 1, share: shares[at] } };
  });
  return { ...started, childCount: childCount + starting.length, lent: shares.reduce(spend, lent) };
}
