import { inTime } from "../base/clock.ts";
import { PawlError } from "../base/errors.ts";
import type { Child } from "../run/record.ts";
import type { Caller } from "../run/scope.ts";
import { isChatSchema } from "../run/thread/words.ts";
import { type ChildTool, childOf } from "../tools/tool.ts";
import { childFor, childLimits } from "../workflow/children.ts";
import { unclassifiedTools } from "../workflow/config.ts";
import type { Definition, Workflow } from "../workflow/definition.ts";
import { type Exploration, explore, type Graph } from "./graph.ts";
import { breachesOf } from "./invariants/index.ts";
import { Questions, reachOf } from "./questions.ts";
import type { Warning } from "./report.ts";
import { type UserInvariant, userBreaches } from "./view.ts";
import { CHILD_INPUT, hasTools, type World, worldOf } from "./world.ts";
import { WorstCases } from "./worst-case.ts";

// Each workflow of a tree gets a graph of its own, so the work grows with their sum and not with their product.

export interface Settings extends Pick<World, "callsPerReply" | "steers" | "inThread"> {
  invariants: Record<string, UserInvariant>;
  caller?: Caller;
  maxStates: number;
  timeoutMs: number;
}

/** The root, or a descendant under the budget that is asked for it. */
export interface Member {
  graph: Graph;
  questions: Questions;
  riskless: Warning[];
}

function unclassified(workflow: string, name: string): Warning {
  const message = `The tool "${name}" has no risk, so each call of it goes to a person. Declare one in \`risks\`.`;
  return { code: "unclassified_tool", workflow, name, message };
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

const keyOf = ({ workflow, version, budget }: Child): string => JSON.stringify([workflow, version, budget]);

function childrenAsked({ options: { tools = {}, fallback } }: Definition): ChildTool["child"][] {
  const called = Object.values(tools).flatMap((source) => childOf(source) ?? []);
  return fallback?.workflow ? [...called, { workflow: fallback.workflow, budget: fallback.budget }] : called;
}

/** The root, and then each descendant with the limits that it has before its share. */
function familyOf(root: Workflow): Map<string, Workflow> {
  const family = new Map([["", root]]);
  for (const { definition } of family.values()) {
    for (const asked of childrenAsked(definition)) {
      const child = childFor(asked, CHILD_INPUT);
      const workflow = asked.workflow as Workflow;
      const budget = childLimits(workflow.definition, child.budget);
      if (!family.has(keyOf(child)))
        family.set(keyOf(child), { ...workflow, definition: { ...workflow.definition, budget } });
    }
  }
  return family;
}

/** The root comes first. */
export async function exploreTree(root: Workflow, settings: Settings): Promise<[Member, ...Member[]]> {
  const { invariants, caller, callsPerReply, steers, maxStates, timeoutMs } = settings;
  const keepsNames = Object.keys(invariants).length > 0;
  const worlds = [];
  for (const [key, workflow] of familyOf(root)) {
    const fixed = await withToolsFixed(workflow, caller, timeoutMs);
    const { definition } = fixed;
    const isChild = workflow !== root;
    const inThread =
      settings.inThread ?? (!isChild && (hasTools(definition) || isChatSchema(definition.options.input)));
    const world = await worldOf(definition, { caller, callsPerReply, keepsNames, steers, inThread, isChild });
    const riskless = (await unclassifiedTools(fixed, caller)).map((name) => unclassified(workflow.id, name));
    worlds.push({ key, world, riskless });
  }

  const endsAtMs = performance.now() + timeoutMs;
  const isOverdue = (): boolean => performance.now() > endsAtMs;
  const byKey = new Map<string, WorstCases>();
  let explored = 0;
  const members = worlds.map(({ key, world, riskless }): Member => {
    const graph = exploreFor(world, invariants, (states) => {
      if (explored + states > maxStates)
        return `It has more than ${maxStates} states. Raise maxStates, or lower callsPerReply.`;
      return isOverdue() ? `It took more than ${timeoutMs} ms. Raise timeoutMs, or lower callsPerReply.` : undefined;
    });
    explored += graph.nodes.length;
    const worstCases = new WorstCases(graph, (child) => byKey.get(keyOf(child)) as WorstCases, isOverdue);
    byKey.set(key, worstCases);
    return { graph, questions: new Questions(worstCases, isOverdue), riskless };
  });
  return members as [Member, ...Member[]];
}
