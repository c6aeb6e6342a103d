import { z } from "zod";
import { PawlError } from "../base/errors.ts";
import { lazy } from "../base/lazy.ts";
import { anything, optionsOf, plainObject, validate } from "../base/options.ts";
import type { Caller } from "../run/scope.ts";
import type { Workflow } from "../workflow/definition.ts";
import { type Graph, isSteering } from "./graph.ts";
import { INVARIANTS } from "./invariants/index.ts";
import type { CheckReport } from "./report.ts";
import { exploreTree, type Member } from "./tree.ts";
import type { UserInvariant } from "./view.ts";
import { compacts, hasTools } from "./world.ts";

export interface CheckOptions {
  /** By name. Each is asked about every transition that a run can make. */
  invariants?: Record<string, UserInvariant>;
  /** Whose dynamic tools to look at. */
  caller?: Caller;
  /** The most tool calls in one reply, or one calls stage, whose every interleaving is explored. Default 2. */
  callsPerReply?: number;
  /** Whether the worst case counts runs that are steered. Default false. */
  steers?: boolean;
  /** Whether the run may be a turn of a thread. Default: true for a workflow with tools or a chat's input. */
  inThread?: boolean;
  /** Of the workflow and its descendants together. Default 100,000. */
  maxStates?: number;
  /** Default 2 minutes. */
  timeoutMs?: number;
}

const optionsSchema = lazy(() =>
  optionsOf<CheckOptions>({
    invariants: plainObject("{ my_rule: (transition) => true }").optional(),
    caller: anything(),
    callsPerReply: anything(),
    steers: z.boolean("must be true or false.").optional(),
    inThread: z.boolean("must be true or false.").optional(),
    maxStates: anything(),
    timeoutMs: anything(),
  }),
);
const MOST_CALLS_PER_REPLY = 4;

function problemWith(workflow: Workflow, options: CheckOptions): string | undefined {
  const { invariants = {}, callsPerReply = 1, maxStates = 1, timeoutMs = 1 } = options;
  if (!workflow?.definition) return "Pass it what workflow() made.";
  if (!Number.isInteger(callsPerReply) || callsPerReply < 1 || callsPerReply > MOST_CALLS_PER_REPLY)
    return `callsPerReply is ${callsPerReply}. Give a whole number from 1 to ${MOST_CALLS_PER_REPLY}.`;
  if (!(maxStates > 0 && timeoutMs > 0)) return "maxStates and timeoutMs must be numbers above zero.";
  if (Object.values(invariants).some((invariant) => typeof invariant !== "function"))
    return "`invariants` names each of its functions: { my_rule: (transition) => true }.";
  const taken = Object.keys(invariants).find((name) => INVARIANTS.includes(name));
  return taken ? `"${taken}" is one of Pawl's own invariants. Give yours another name.` : undefined;
}

/** Which runs the worst case leaves out. */
function assumptionsOf(members: Member[]): string | undefined {
  const graphs = members.map(({ graph }) => graph);
  const isSpared = ({ world: { definition, inThread } }: Graph): boolean => !inThread && compacts(definition);
  const mayBeAnswered = ({ world, nodes }: Graph): boolean =>
    !hasTools(world.definition) && nodes.some(({ record }) => record.state === "awaitingClarification");
  const mayBeSteered = ({ world, nodes }: Graph): boolean =>
    !world.steers && world.definition.budget.steers > 0 && nodes.some(({ edges }) => edges.some(isSteering));
  const assumed = [
    graphs.some(mayBeSteered) && "nobody steers",
    graphs.some((graph) => !graph.world.isChild && isSpared(graph)) && "the run is in no thread",
    graphs.some((graph) => isSpared(graph) && mayBeAnswered(graph)) && "no answer is long enough to be compacted",
  ].filter((part) => part !== false);
  return assumed.length > 0 ? `This assumes that ${new Intl.ListFormat("en").format(assumed)}.` : undefined;
}

/** A workflow that is started with two budgets is checked under each. */
function firstOfEach<T>(items: T[], keyOf: (item: T) => string): T[] {
  return items.filter((item, at) => items.findIndex((other) => keyOf(other) === keyOf(item)) === at);
}

/**
 * Explores all that can happen to a run of this workflow and to its descendants, on the production `step`. No model or
 * tool is called.
 */
export async function checkWorkflow(workflow: Workflow, options: CheckOptions = {}): Promise<CheckReport> {
  validate(optionsSchema(), options, "checkWorkflow can't start.", { code: "invalid_argument" });
  const problem = problemWith(workflow, options);
  if (problem) throw new PawlError("invalid_argument", `checkWorkflow can't start. ${problem}`);
  const { invariants = {}, callsPerReply = 2, maxStates = 100_000, timeoutMs = 120_000 } = options;
  const members = await exploreTree(workflow, { ...options, invariants, callsPerReply, maxStates, timeoutMs });
  const [root] = members;

  const found = members.flatMap(({ questions }) => questions.violations());
  const violations = firstOfEach(found, (each) => `${each.workflow} ${each.invariant}`);
  const bound = members.find(({ graph }) => graph.bound)?.graph.bound;
  // Paths stop at a breach of Pawl's own invariants, so the graph then says too little about what lies beyond.
  const isWhole = !bound && !violations.some(({ invariant }) => INVARIANTS.includes(invariant));
  const worst = root.questions.worstCase(isWhole);
  const warned = members.flatMap(({ questions, riskless }) => [
    ...(isWhole ? questions.unreachable() : []),
    ...riskless,
  ]);
  const incomplete = bound ?? members.find(({ questions }) => questions.unanswered)?.questions.unanswered;
  return {
    workflow: workflow.id,
    ok: violations.length === 0 && incomplete === undefined,
    incomplete,
    descendants: [...new Set(members.slice(1).map(({ graph }) => graph.world.definition.id))],
    states: members.reduce((sum, { graph }) => sum + graph.nodes.length, 0),
    steps: members.reduce((sum, { graph }) => sum + graph.steps, 0),
    callsPerReply,
    ...worst,
    assumes: isWhole ? assumptionsOf(members) : undefined,
    violations,
    warnings: firstOfEach(warned, (each) => `${each.workflow} ${each.message}`),
  };
}
