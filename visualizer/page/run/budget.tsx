import { BUDGET_LINES, type BudgetLine } from "../../../run/budget.ts";
import type { ControlEvent } from "../../../run/control-event.ts";
import { type CostUnit, costText, duration, figure } from "../../figures.ts";
import { limitsOf } from "../../headlines.ts";
import { Gauge } from "../parts.tsx";

/** These are always shown, and the other lines once something of them is spent. */
const NAMES: Partial<Record<BudgetLine, string>> = {
  modelCalls: "Model calls",
  toolCalls: "Tool calls",
  tokens: "Tokens",
  repairs: "Repairs",
  activeMs: "Active time",
};

export function Budget({ title, events, unit }: { title: string; events: ControlEvent[]; unit: CostUnit }) {
  const limits = limitsOf(events);
  const spent = events.at(-1)?.budget.after ?? {};
  const gauge = (line: BudgetLine) => {
    const [used, limit] = [spent[line] ?? 0, limits?.[line]];
    const plain = line.endsWith("Ms") ? duration : figure;
    const say = line === "cost" ? (cost: number) => costText(cost, unit) : plain;
    const share = limit ? used / limit : 0;
    const text = limit === undefined ? say(used) : `${say(used)} of ${say(limit)}`;
    return (
      <Gauge
        key={line}
        label={NAMES[line] ?? line}
        text={text}
        share={share}
        tone={share >= 1 ? "degraded" : undefined}
      />
    );
  };
  return (
    <section class="card budget" aria-label="Budget">
      <h2>{title}</h2>
      <ul class="plain gauges">{BUDGET_LINES.filter((line) => NAMES[line] ?? spent[line]).map(gauge)}</ul>
    </section>
  );
}
