import { addUsage } from "../base/usage.ts";
import { remaining, SHARED_LINES, type Spent } from "./budget.ts";
import type { Child, ChildUsage, RunContext } from "./record.ts";

// How a parent's budget is divided. A share is set aside in the commit that starts its child, and is the child's whole
// budget for that line. So however the tree's runs interleave or crash, together they can't spend more than the root.

/** Those who want little get all of it, and the others share the rest evenly. */
function divide(total: number, wants: number[]): number[] {
  const parts = wants.map(() => 0);
  const modestFirst = [...wants.entries()].sort(([, a], [, b]) => a - b);
  let left = total;
  for (const [served, [at, want]] of modestFirst.entries()) {
    parts[at] = Math.min(want, Math.floor(left / (wants.length - served)));
    left -= parts[at];
  }
  return parts;
}

/** The shares of children that start together. `kept` is what the parent's other calls of this turn need. */
export function sharesFor(context: RunContext, children: Child[], kept: Spent): Spent[] {
  const shares: Spent[] = children.map(() => ({}));
  for (const line of SHARED_LINES) {
    const left = Math.max(0, remaining(context, line) - (kept[line] ?? 0));
    if (left === Infinity) continue;
    // The parent counts as one more, since it has to answer afterwards. After a fallback it has nothing left to ask.
    const wantOf = ({ budget, most, isFallback }: Child): number =>
      Math.min(
        most[line] ?? Infinity,
        budget?.[line] ?? (isFallback ? left : Math.floor(left / (children.length + 1))),
      );
    for (const [at, part] of divide(left, children.map(wantOf)).entries()) (shares[at] as Spent)[line] = part;
  }
  return shares;
}

/** What is lent once a child has ended: what it spent, in place of its share. */
export function afterReturn(lent: Spent = {}, share: Spent = {}, spent: Spent): Spent {
  const lines = SHARED_LINES.map(
    (line) => [line, (lent[line] ?? 0) - (share[line] ?? 0) + (spent[line] ?? 0)] as const,
  );
  return Object.fromEntries(lines.filter(([, amount]) => amount > 0));
}

/** Adds a child's usage to its parent's. Active time is left out: it is each run's own, as its budget line is. */
export function withUsageOf<Total extends ChildUsage>(total: Total, more: ChildUsage): Total {
  return {
    ...total,
    ...addUsage(total, more),
    modelCalls: total.modelCalls + more.modelCalls,
    toolCalls: total.toolCalls + more.toolCalls,
    cost: total.cost + more.cost,
  };
}
