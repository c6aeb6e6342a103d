import { inTime } from "../base/clock.ts";
import { PawlError } from "../base/errors.ts";
import { lazy } from "../base/lazy.ts";
import { anything, optionsOf, plainObject, validate } from "../base/options.ts";
import type { Caller } from "../run/scope.ts";
import { unclassifiedTools } from "../workflow/config.ts";
import type { Workflow } from "../workflow/definition.ts";
import { type Exploration, explore, type Graph } from "./graph.ts";
import { breachesOf, INVARIANTS } from "./invariants/index.ts";
import { Questions, reachOf } from "./questions.ts";
import type { CheckReport, Warning } from "./report.ts";
import { type UserInvariant, userBreaches } from "./view.ts";
import { type World, worldOf } from "./world.ts";

export interface CheckOptions {
  /** By name. Each is asked about every transition that a run can make. */
  invariants?: Record<string, UserInvariant>;
  /** Whose dynamic tools to look at. */
  caller?: Caller;
  /** The most tool calls in one reply, or one calls stage, whose every interleaving is explored. Default 2. */
  callsPerReply?: number;
  /** Default 100,000. */
  maxStates?: number;
  /** Default 2 minutes. */
  timeoutMs?: number;
}

const optionsSchema = lazy(() =>
  optionsOf<CheckOptions>({
    invariants: plainObject("{ my_rule: (transition) => true }").optional(),
    caller: anything(),
    callsPerReply: anything(),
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

function unclassified(name: string): Warning {
  const message = `The tool "${name}" has no risk, so each call of it goes to a person. Declare one in \`risks\`.`;
  return { code: "unclassified_tool", name, message };
}

/** The workflow with the tools that `dynamicTools` gives this caller now, since it may answer otherwise next time. */
async function withToolsFixed(workflow: Workflow, caller: Caller | undefined, timeoutMs: number): Promise<Workflow> {
  const { definition } = workflow;
  const { options } = definition;
  if (!options.dynamicTools) return workflow;
  const problem = `\`dynamicTools\` of "${workflow.id}" gave no answer within ${timeoutMs} ms`;
  const tools = await inTime(
    timeoutMs,
    (signal) => options.dynamicTools?.({ ...caller, signal }) ?? {},
    () => new PawlError("limit_exceeded", `${problem}. See what it waits for, or raise timeoutMs.`),
  );
  return { ...workflow, definition: { ...definition, options: { ...options, dynamicTools: () => tools } } };
}

/** Telling apart who approved each call takes more states, so the search starts again only if an invariant asks. */
function exploreFor(world: World, invariants: Record<string, UserInvariant>, boundAt: Exploration["boundAt"]): Graph {
  let isTooCoarse = false;
  const usersOwn = userBreaches(invariants, () => (isTooCoarse = !world.keepsApprovers));
  const graph = explore(world, {
    marksOf: (transition) => [...breachesOf(transition), ...usersOwn(transition), ...reachOf(transition)],
    boundAt: (states) => (isTooCoarse ? "It has to start again." : boundAt(states)),
  });
  return isTooCoarse ? exploreFor({ ...world, keepsApprovers: true }, invariants, boundAt) : graph;
}

/** Explores all that can happen to a run of this workflow, on the production `step`. No model or tool is called. */
export async function checkWorkflow(workflow: Workflow, options: CheckOptions = {}): Promise<CheckReport> {
  validate(optionsSchema(), options, "checkWorkflow can't start.", { code: "invalid_argument" });
  const problem = problemWith(workflow, options);
  if (problem) throw new PawlError("invalid_argument", `checkWorkflow can't start. ${problem}`);
  const { invariants = {}, caller, callsPerReply = 2, maxStates = 100_000, timeoutMs = 120_000 } = options;
  const keepsNames = Object.keys(invariants).length > 0;
  const fixed = await withToolsFixed(workflow, caller, timeoutMs);
  const world = await worldOf(fixed.definition, { caller, callsPerReply, keepsNames });
  const riskless = await unclassifiedTools(fixed, caller);

  const endsAtMs = performance.now() + timeoutMs;
  const isOverdue = (): boolean => performance.now() > endsAtMs;
  const graph = exploreFor(world, invariants, (states) => {
    if (states > maxStates) return `It has more than ${maxStates} states. Raise maxStates, or lower callsPerReply.`;
    return isOverdue() ? `It took more than ${timeoutMs} ms. Raise timeoutMs, or lower callsPerReply.` : undefined;
  });

  const questions = new Questions(graph, isOverdue);
  const violations = questions.violations();
  // Paths stop at a breach of Pawl's own invariants, so the graph then says too little about what lies beyond.
  const isWhole = !graph.bound && !violations.some(({ invariant }) => INVARIANTS.includes(invariant));
  const worst = questions.worstCase(isWhole);
  const warnings = [...(isWhole ? questions.unreachable() : []), ...riskless.map(unclassified)];
  const incomplete = graph.bound ?? questions.unanswered;
  const ok = violations.length === 0 && incomplete === undefined;
  const size = { states: graph.nodes.length, steps: graph.steps, callsPerReply };
  return { workflow: workflow.id, ok, incomplete, ...size, ...worst, violations, warnings };
}
