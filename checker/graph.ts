import { movesFrom } from "../machines/stepper.ts";
import { RECALL_TOOL } from "../run/conversation/cuts.ts";
import { turnNeeds } from "../run/needs.ts";
import type { Spent } from "../run/budget.ts";
import type { Call, Child, RunContext } from "../run/record.ts";
import { isTerminal } from "../run/states.ts";
import { messageOf } from "../base/errors.ts";
import { callsOf } from "../run/turn.ts";
import { BudgetCases } from "./budget-cases.ts";
import { STEP_IS_PURE } from "./invariants/index.ts";
import type { Mark } from "./invariants/invariant.ts";
import { childrenStarted } from "./invariants/pending.ts";
import { type Condition, capacityOf, SHARED, type SharedLine, type Units } from "./lines.ts";
import { offersAt } from "./offers/index.ts";
import type { Offer } from "./offers/offer.ts";
import { isByRule, isPlanned } from "./offers/signatures.ts";
import { shapeOf } from "./shape.ts";
import {
  edgeIdsOf,
  firstSituation,
  lifetimeFor,
  type Situation,
  situationAfter,
  type Transition,
  take,
  takeAsIs,
} from "./transition.ts";
import type { World } from "./world.ts";

export interface Borrower {
  tool: string;
  child: Child;
}

/** The children that an edge starts. `kept` is what the other calls of their turn need. */
interface Loan {
  started: Borrower[];
  kept: Spent;
}

/** What an edge's children are taken to spend. */
export interface Lending {
  /** The edge on which they spend nothing. */
  base: Edge;
  line: SharedLine;
  amount: number;
  /** The turn starts this many more children, which are like this one. */
  more: number;
  like: Borrower;
}

export interface Edge {
  from: number;
  /** Left out where it is not followed. */
  to?: number;
  conditions: Condition[];
  spends: Units;
  marks: Mark[];
  offer: Offer;
  /** It stands for one more call in the same turn, like the one that is running. */
  widens?: string;
  /** It stands for a parent that gives this run one unit less of a line. */
  narrows?: SharedLine;
  /** The children that it starts. */
  loan?: Loan;
  /** Set by a search, which has added what the children spend to `spends`. */
  lending?: Lending;
}

export interface Node extends Situation {
  shape: string;
  edges: Edge[];
}

export interface Graph {
  world: World;
  nodes: Node[];
  steps: number;
  /** Why it is not the whole graph, if it isn't. */
  bound?: string;
}

export interface Exploration {
  marksOf(transition: Transition): Mark[];
  /** Says which bound has been hit, if one has. */
  boundAt(states: number): string | undefined;
}

export const isSteering = ({ offer }: Edge): boolean => offer.fact.type === "run.steered";

/** It lets the model read again what a compaction left out. A stage with a plain read of its own has no such edge. */
export const isRecalling = ({ offer: { fact } }: Edge): boolean =>
  fact.type === "calls.screened" && fact.verdicts.some(({ tool }) => tool === RECALL_TOOL);

/** So that a step which changes the record it was given throws. */
function freeze(value: unknown, except: unknown): void {
  if (typeof value !== "object" || value === null || value === except || Object.isFrozen(value)) return;
  for (const part of Object.values(Object.freeze(value))) freeze(part, except);
}

const contextTextOf = ({ record }: Node): string => JSON.stringify({ ...record.context, limits: undefined });

/**
 * A shape is tried under every budget, also under one with which an `always` edge would have led on from it. No run
 * rests there, and to show that by a search would mean following every line that the edge reads.
 */
function wouldHaveMovedOn({ before, event }: Transition): boolean {
  return !isTerminal(before.state) && movesFrom(before, { type: "deadline.passed", atMs: event.atMs }).length > 0;
}

/** The call that further ones in its turn would be like. More children are for lending.ts, since they change the shares. */
export function repeatableCallIn(context: RunContext): Call | undefined {
  return callsOf(context).find(
    ({ status, deferral }) => status === "running" || (status === "pending" && deferral?.byClient),
  );
}

/** A reply can hold more calls than are explored. Each further one costs what the running one did. */
function widening({ definition: { budget } }: World, { record }: Node, from: number): Edge | undefined {
  const call = repeatableCallIn(record.context);
  if (!call || call.isClosing || record.context.ending || (call.risk !== "read" && call.dispatches !== 1))
    return undefined;
  const wasAsked = call.gated && !isPlanned(call) && !isByRule(call);
  const spends: Units = wasAsked ? { toolCalls: 1, approvals: 1 } : { toolCalls: 1 };
  const conditions = (["toolCalls", "approvals"] as const).flatMap((line) =>
    spends[line] ? { line, least: 1, most: budget[line] } : [],
  );
  const offer: Offer = { says: "", fact: { type: "calls.settled", outcomes: [] } };
  return { from, to: from, conditions, spends, marks: [], offer, widens: call.tool };
}

function narrowings({ definition: { budget } }: World): Edge[] {
  const offer: Offer = { says: "", fact: { type: "deadline.passed" } };
  return SHARED.map((line) => {
    const conditions = [{ line, least: 1, most: budget[line] }];
    return { from: 0, to: 0, conditions, spends: { [line]: 1 }, marks: [], offer, narrows: line };
  });
}

function loanIn(transition: Transition): Loan | undefined {
  const started = childrenStarted(transition).flatMap(({ tool, child }) => (child ? { tool, child } : []));
  return started.length > 0 ? { started, kept: turnNeeds(transition.after.context) } : undefined;
}

/** Every shape that `step` can reach if each budget line may hold any amount at any time, and the edges between them. */
export function explore(world: World, { marksOf, boundAt }: Exploration): Graph {
  const { budget } = world.definition;
  const graph: Graph = { world, nodes: [], steps: 0 };
  const numbers = new Map<string, number>();
  const cases = new BudgetCases(world);

  function numberOf(situation: Situation): number {
    const shape = shapeOf(world, situation);
    const known = numbers.get(shape);
    if (known !== undefined) return known;
    numbers.set(shape, graph.nodes.length);
    return graph.nodes.push({ ...situation, shape, edges: [] }) - 1;
  }

  function expand(node: Node, from: number): void {
    const seen = new Set<string>();
    for (const offer of offersAt(world, node.record)) {
      const [line, units = 0] = offer.onlyAfter ?? [];
      if (line && capacityOf(budget, line) < units) continue;
      const history = line ? [{ line, least: 0, most: capacityOf(budget, line) - units, isHistory: true }] : [];
      const { onlyWhile } = offer;
      if (onlyWhile && budget[onlyWhile] === 0) continue;
      const given = onlyWhile ? [{ line: onlyWhile, least: 1, most: budget[onlyWhile] }] : [];
      cases.limits.lifetimeMs = lifetimeFor(node.record, offer);

      const run = (): Transition => {
        graph.steps++;
        return offer.isAside ? takeAsIs(world, node, offer) : take(world, node, offer, cases.limits);
      };
      const judge = (): { transition?: Transition; marks: Mark[] } => {
        let transition: Transition;
        try {
          transition = run();
        } catch (error) {
          return { marks: [{ name: STEP_IS_PURE, message: `The step threw: ${messageOf(error)}`, isFatal: true }] };
        }
        const marks = marksOf(transition);
        return marks.length > 0 && wouldHaveMovedOn(transition) ? { marks: [] } : { transition, marks };
      };
      cases.each(node.record.context, given, judge, ({ transition, marks }, conditions) => {
        const isFollowed =
          transition?.applied && !offer.void && !offer.isAside && !marks.some(({ isFatal }) => isFatal);
        if (!isFollowed && marks.length === 0) return;
        // Each tried route has cost a reroute, whatever the counter is supposed to hold.
        if (isFollowed && (transition.after.context.triedRoutes?.length ?? 0) > budget.reroutes) return;

        const to = isFollowed ? numberOf(situationAfter(transition)) : undefined;
        const loan = isFollowed ? loanIn(transition) : undefined;
        const edge = {
          from,
          to,
          conditions: [...conditions, ...history],
          spends: transition?.spends ?? {},
          marks,
          offer,
          loan,
        };
        let identity = `${to}${JSON.stringify(edge.spends)}`;
        for (const { line, least, most } of edge.conditions) identity += `${line}${least}-${most}`;
        for (const { tool } of loan?.started ?? []) identity += tool;
        // A search may leave these out, so they can't stand for another edge.
        if (isSteering(edge) || isRecalling(edge)) identity += "optional";
        for (const { name } of marks) identity += name;
        if (seen.size === seen.add(identity).size) return;
        node.edges.push(edge);

        const hasRange = isFollowed && conditions.some(({ least, most }) => least < most);
        if (hasRange && edgeIdsOf(cases.atMost(run)).join() !== edgeIdsOf(transition).join())
          graph.bound ??= `In ${node.record.state}, the chart tells more amounts of a budget line apart than the checker does.`;
      });
    }
    const wider = widening(world, node, from);
    if (wider) node.edges.push(wider);
    if (from === 0 && world.isChild) node.edges.push(...narrowings(world));
  }

  numberOf(firstSituation(world));
  for (const [from, node] of graph.nodes.entries()) {
    graph.bound ??= boundAt(graph.nodes.length);
    if (graph.bound) break;
    const intact = contextTextOf(node);
    expand(node, from);
    // Frozen records are slow to copy, so one is frozen only to find the step that has changed it.
    if (contextTextOf(node) === intact) continue;
    freeze(node.record, cases.limits);
    expand(node, from);
  }
  return graph;
}
