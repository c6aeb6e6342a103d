import { COUNTED } from "../../checker/lines.ts";
import { messageDuring } from "../../checker/offers/conversation.ts";
import { offersAt } from "../../checker/offers/index.ts";
import { firstSituation, type Situation, situationAfter, type Transition, takeAsIs } from "../../checker/transition.ts";
import type { World } from "../../checker/world.ts";
import { isTerminal } from "../../run/states.ts";

const SERIAL = new Set([
  "sequence",
  "version",
  "run",
  "policy",
  "limits",
  "usage",
  "lastAttempt",
  "settledAtMs",
  "unsettled",
  "freed",
  "childUsage",
]);

/** The whole record, counters and all. Only serial numbers are left out, and times are taken from the present. */
function identityOf({ record, memory }: Situation, { definition: { budget } }: World): string {
  const { nowMs } = record.context;
  return JSON.stringify([{ ...record, effect: record.effect?.actor }, memory], (key, value) => {
    if (SERIAL.has(key)) return undefined;
    if (key === "steers" && Array.isArray(value)) return [value.length, value.at(-1) === messageDuring(record)];
    if (key === "reservation") return value && { isHeld: value.isHeld };
    if (key === "tokens" || key === "activeMs") return value >= budget[key] || undefined;
    if (typeof value !== "number" || !/^(nowMs|untilMs|.*AtMs)$/.test(key)) return value;
    return key === "deadlineAtMs" ? value > nowMs : Math.round((value - nowMs) / 60_000);
  });
}

/** Plain breadth-first search over real records under the real budget. It knows nothing of shapes or of budget cases. */
export function searchExhaustively(world: World, visit: (transition: Transition) => void) {
  const worst = Object.fromEntries(COUNTED.map((line) => [line, 0]));
  const seen = new Set<string>();
  const queue = [firstSituation(world)];
  for (const situation of queue) {
    for (const offer of offersAt(world, situation.record)) {
      const [line, units = 0] = offer.onlyAfter ?? [];
      if (offer.void || offer.isAside || (line && (situation.record.context.spent[line] ?? 0) < units)) continue;
      const { onlyWhile } = offer;
      if (onlyWhile && (situation.record.context.spent[onlyWhile] ?? 0) >= world.definition.budget[onlyWhile]) continue;
      const transition = takeAsIs(world, situation, offer);
      if (offer.mayBeDeclined && !transition.applied) continue;
      visit(transition);
      const next = situationAfter(transition);
      for (const counted of COUNTED)
        worst[counted] = Math.max(worst[counted] ?? 0, next.record.context.spent[counted] ?? 0);
      if (!isTerminal(next.record.state) && seen.size < seen.add(identityOf(next, world)).size) queue.push(next);
    }
  }
  return { worst, states: queue.length };
}
