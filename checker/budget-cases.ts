import type { Budget } from "../run/budget.ts";
import type { RunContext } from "../run/record.ts";
import { type Condition, capacityOf, isCounted, LINES, type Line } from "./lines.ts";
import type { World } from "./world.ts";

type Used = Pick<RunContext, "spent" | "lent">;

/** The least of a line that behaves like any larger amount: what one step can ask of it. */
function plentyOf({ definition, callsPerReply }: World, line: Line): number {
  const most = line === "toolCalls" || line === "approvals" ? callsPerReply : 1;
  return Math.min(most, capacityOf(definition.budget, line));
}

/**
 * Runs a step under every budget that could make a difference to it. The step is given limits that note which lines
 * it reads. It is then run again for each smaller amount of each of those, and for no others.
 */
export class BudgetCases {
  readonly limits = {} as Budget;
  readonly #world: World;
  #used: Used = { spent: {} };
  #given: Condition[] = [];
  #read: Line[] = [];
  #isFull = false;

  constructor(world: World) {
    this.#world = world;
    for (const line of LINES)
      Object.defineProperty(this.limits, line, { enumerable: true, get: () => this.#limit(line) });
  }

  #limit(line: Line): number | undefined {
    const whole = this.#world.definition.budget[line];
    if (whole === undefined) return undefined;
    const given = this.#given.find((condition) => condition.line === line);
    if (!given && !this.#read.includes(line)) this.#read.push(line);
    const { least, most } = given ?? this.#ample(line);
    const units = this.#isFull ? most : least;
    const { spent, lent } = this.#used;
    return (spent[line] ?? 0) + (lent?.[line] ?? 0) + (isCounted(line) ? units : units * whole);
  }

  #ample(line: Line): Condition {
    return { line, least: plentyOf(this.#world, line), most: capacityOf(this.#world.definition.budget, line) };
  }

  /** Calls `found` once for each case, with what `run` gave at its lower end and the conditions that make it that case. */
  each<T>(used: Used, given: Condition[], run: () => T, found: (result: T, conditions: Condition[]) => void): void {
    this.#used = used;
    this.#given = given;
    this.#read = [];
    const result = run();
    const ample = this.#read.map((line) => this.#ample(line));
    found(result, [...given, ...ample]);
    ample.forEach(({ line, least }, index) => {
      for (let left = 0; left < least; left++)
        this.each(used, [...given, ...ample.slice(0, index), { line, least: left, most: left }], run, found);
    });
  }

  /** Within `found`: runs at the upper end of the present case. */
  atMost<T>(run: () => T): T {
    this.#isFull = true;
    try {
      return run();
    } finally {
      this.#isFull = false;
    }
  }
}
