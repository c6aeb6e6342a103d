import { freeLoop } from "./cycles.ts";
import { type Edge, type Graph, isRecalling } from "./graph.ts";
import { EVERY_LOOP_SPENDS } from "./invariants/index.ts";
import type { Mark } from "./invariants/invariant.ts";
import { fallsBack, took } from "./invariants/invariant.ts";
import { COUNTED } from "./lines.ts";
import { describePath, narrate } from "./path.ts";
import type { CheckReport, Violation, Warning, WorstCase } from "./report.ts";
import { type Found, findPath, type Goal } from "./search.ts";
import type { Transition } from "./transition.ts";
import { stageAt } from "./world.ts";
import { totalOf, type WorstCases } from "./worst-case.ts";

const FALLBACK = "(fallback)";
const routeMark = (stage: string, route: string): string => `(route) ${stage} ${route}`;

/** The parts of the workflow that a transition reaches. */
export function reachOf(transition: Transition): Mark[] {
  const { world, before, after } = transition;
  if (fallsBack(transition)) return [{ name: FALLBACK }];
  if (!took(transition, "admitted", "routed")) return [];
  return [{ name: routeMark(stageAt(world, before.context).name, after.context.route?.name ?? "") }];
}

/** What a report asks of the graph. Each answer holds under the workflow's own budget. */
export class Questions {
  /** Set once a search has hit a bound. */
  unanswered: string | undefined;
  readonly #graph: Graph;
  readonly #worstCases: WorstCases;
  readonly #isOverdue: () => boolean;

  constructor(worstCases: WorstCases, isOverdue: () => boolean) {
    this.#graph = worstCases.graph;
    this.#worstCases = worstCases;
    this.#isOverdue = isOverdue;
  }

  #giveUp(what: string): void {
    this.unanswered ??= `The search for ${what} ran out of room or time. Try a smaller budget.`;
  }

  #find(what: string, asked: Goal): Found {
    const goal = { ...asked, mostOf: this.#worstCases.mostOf };
    let found = findPath(this.#graph, goal, this.#isOverdue);
    // A longer counterexample is better than none.
    if (found === "unknown" && goal.ends && !goal.isAnyPath)
      found = findPath(this.#graph, { ...goal, isAnyPath: true }, this.#isOverdue);
    if (found === "unknown") this.#giveUp(what);
    return found;
  }

  #violation(invariant: string, message: string, edges: Edge[]): Violation {
    const path = narrate(this.#graph, edges);
    return { workflow: this.#graph.world.definition.id, invariant, message, path, counterexample: describePath(path) };
  }

  #endless(): Violation[] {
    const loop = freeLoop(this.#graph);
    const start = loop?.[0]?.from;
    if (!loop) return [];
    const lead = start === 0 ? [] : this.#find("an endless run", { ends: ({ to }) => to === start });
    if (typeof lead === "string") {
      this.unanswered ??= "There is a loop that spends nothing, and it could not be shown that no run enters it.";
      return [];
    }
    const message = `From step ${lead.length + 1} on, the run can go round for ever without spending anything.`;
    return [this.#violation(EVERY_LOOP_SPENDS, message, [...lead, ...loop])];
  }

  violations(): Violation[] {
    const marks = this.#graph.nodes.flatMap(({ edges }) => edges.flatMap((edge) => edge.marks));
    const suspected = new Set(marks.filter(({ message }) => message !== undefined).map(({ name }) => name));
    const confirmed = [...suspected].flatMap((invariant) => {
      const markOn = (edge: Edge | undefined): Mark | undefined => edge?.marks.find(({ name }) => name === invariant);
      const path = this.#find(`a breach of ${invariant}`, { ends: (edge) => markOn(edge) !== undefined });
      return typeof path === "string" ? [] : this.#violation(invariant, markOn(path.at(-1))?.message ?? "", path);
    });
    return [...confirmed, ...this.#endless()];
  }

  worstCase(
    isWhole: boolean,
  ): Pick<CheckReport, "worstCase" | "worstPaths" | "upperBounds" | "toolCallsWithoutRecall"> {
    const worstCase: WorstCase = { ...this.#graph.world.definition.budget };
    const worstPaths: CheckReport["worstPaths"] = {};
    const upperBounds: CheckReport["upperBounds"] = [];
    for (const line of isWhole ? COUNTED.filter((line) => line !== "compactions") : []) {
      const bound = this.#worstCases.bound(line);
      if (!bound) {
        this.#giveUp(`the most ${line}`);
        continue;
      }
      const { path, spends } = this.#worstCases.witness(line);
      worstCase[line] = totalOf(bound, line);
      worstPaths[line] = path;
      if ((spends[line] ?? 0) < worstCase[line]) upperBounds.push(line);
    }
    // How often a conversation is cut depends on its length, of which the checker knows nothing. So the budget stands.
    if (isWhole && !this.#graph.nodes.some(({ edges }) => edges.some(({ spends }) => spends.compactions)))
      worstCase.compactions = 0;
    if (worstCase.modelCalls === 0) Object.assign(worstCase, { tokens: 0 }, worstCase.cost && { cost: 0 });
    const own = isWhole ? this.#mostWithoutRecall() : undefined;
    return {
      worstCase,
      worstPaths,
      upperBounds,
      toolCallsWithoutRecall: own === worstCase.toolCalls ? undefined : own,
    };
  }

  #mostWithoutRecall(): number | undefined {
    if (!this.#graph.nodes.some(({ edges }) => edges.some(isRecalling))) return undefined;
    const path = this.#worstCases.bound("toolCalls", {}, isRecalling);
    return path && totalOf(path, "toolCalls");
  }

  unreachable(): Warning[] {
    const { id: workflow, stages, options } = this.#graph.world.definition;
    const isUnreachable = (mark: string): boolean =>
      this.#find(mark, { ends: ({ marks }) => marks.some(({ name }) => name === mark), isAnyPath: true }) === "none";
    const warnings = stages.flatMap((stage) =>
      stage.routes.flatMap(({ name }): Warning[] => {
        const message = `No run can take the route "${name}"${stages.length > 1 ? ` of the stage "${stage.name}"` : ""}.`;
        return isUnreachable(routeMark(stage.name, name))
          ? [{ code: "unreachable_route", workflow, name, message }]
          : [];
      }),
    );
    const name = options.fallback?.label;
    if (name !== undefined && isUnreachable(FALLBACK))
      warnings.push({
        code: "unreachable_fallback",
        workflow,
        name,
        message: `No run can reach the fallback "${name}".`,
      });
    return warnings;
  }
}
