import { RECALL_TOOL } from "../run/conversation/cuts.ts";
import type { Call, Child, Risk, RunContext } from "../run/record.ts";
import type { Caller } from "../run/scope.ts";
import type { RegisteredTool } from "../tools/registry.ts";
import { childFor } from "../workflow/children.ts";
import { allTools } from "../workflow/config.ts";
import type { Definition, Stage } from "../workflow/definition.ts";
import { asksForPerson, type Gates, gatesOf, quorumOf } from "./gates.ts";

/** Tools that the chart can't tell apart. The first stands for them all. */
export interface ToolClass extends Gates {
  name: string;
  names: string[];
  risk: Risk;
  gated: boolean;
  idempotent: boolean;
  transactional?: true;
  /** Whether all of them may be called twice with the same arguments, and nobody is told. */
  repeatable: boolean;
  once: boolean;
  auto: boolean;
  cap: boolean;
  deferral?: Call["deferral"];
  child?: Child;
}

/** All that the checker knows of a workflow. None of its functions is called, except `dynamicTools`. */
export interface World {
  definition: Definition;
  /** For each stage, the classes of the tools that it may call. */
  tools: ToolClass[][];
  callsPerReply: number;
  /** A user's invariant can see reason codes and tool names, so states that differ in those are then kept apart. */
  keepsNames: boolean;
  /** It has also asked who approved a call, so states that differ in that are kept apart too. */
  keepsApprovers?: boolean;
  /** The worst case counts the runs that are steered. */
  steers?: boolean;
  /** The run may begin with a conversation that is long enough to compact. */
  inThread?: boolean;
  /** Its parent may give it any share of its budget. */
  isChild?: boolean;
}

type Tool = Omit<ToolClass, "names">;

type Declared = Pick<
  RegisteredTool,
  "name" | "risk" | "gated" | "idempotent" | "transactional" | "repeatable" | "approval" | "once" | "deferral" | "child"
>;

export const CHILD_INPUT = "child's input";

function toolOf(tool: Declared): Tool {
  const { name, risk, gated, idempotent = false, repeatable = false, approval, once, deferral, child } = tool;
  const declared = gatesOf(approval);
  // A `once` that fails takes the call out of a standing policy's hands.
  const raised = declared.gates.flatMap((gate) => (once && !asksForPerson(gate) ? { ...gate, needsPerson: true } : []));
  const rules = {
    once: once !== undefined,
    auto: approval?.auto !== undefined,
    cap: approval?.auto?.cap !== undefined,
  };
  const outcome = { transactional: tool.transactional, deferral, child: child && childFor(child, CHILD_INPUT) };
  const gates = [...declared.gates, ...raised];
  return { name, risk, gated, idempotent, repeatable, ...rules, ...outcome, ...declared, gates };
}

/** Once something has been compacted, a model that has tools is offered this one too. */
const RECALL = toolOf({ name: RECALL_TOOL, risk: "read", gated: false, idempotent: false });

export const hasTools = ({ options }: Definition): boolean => Boolean(options.tools || options.dynamicTools);

export const compacts = ({ options }: Definition): boolean =>
  options.compaction !== false && options.compaction !== null;

/**
 * Another caller may be given other tools, so `dynamicTools` is taken to offer one of each kind. A transactional tool is
 * known only if it is really offered, since each further kind slows every check of such a workflow.
 */
const STAND_INS: Tool[] = (
  [
    { name: "(dynamic read)", risk: "read", gated: false, idempotent: false },
    { name: "(dynamic write)", risk: "external", gated: true, idempotent: false },
    { name: "(dynamic idempotent write)", risk: "write", gated: true, idempotent: true },
  ] as const
).map((tool) => toolOf({ ...tool, approval: { role: "approver" } }));

function classesOf(tools: Tool[], traitsOf: (tool: Tool) => unknown[]): ToolClass[] {
  const classes = new Map<string, ToolClass>();
  for (const tool of tools) {
    const traits = JSON.stringify(traitsOf(tool));
    const known = classes.get(traits);
    if (known) {
      known.names.push(tool.name);
      known.repeatable &&= tool.repeatable;
    } else classes.set(traits, { ...tool, names: [tool.name] });
  }
  return [...classes.values()];
}

export async function worldOf(
  definition: Definition,
  { caller, ...settings }: Omit<World, "definition" | "tools"> & { caller?: Caller },
): Promise<World> {
  const registered = await allTools(definition, { ...caller, signal: new AbortController().signal });
  const known = registered.map(toolOf);
  // A plan's approval covers a call only if both name the same role, so there the role's name matters.
  const keepsRoles = settings.keepsNames || definition.stages.some(({ list }) => list);
  const traitsOf = ({
    risk,
    gated,
    idempotent,
    gates,
    expiresInMs,
    hasRules,
    once,
    auto,
    cap,
    ...tool
  }: Tool): unknown[] => [
    tool.deferral,
    tool.child,
    settings.keepsNames ? risk : risk === "read",
    tool.transactional ? "transactional" : risk !== "read" && idempotent,
    gated && gates.map(({ role, by, quorum }) => [keepsRoles ? role : role !== undefined, by, quorum]),
    gated && [expiresInMs, hasRules, once, auto, cap],
  ];
  const standIns = definition.options.dynamicTools ? STAND_INS : [];
  const tools = definition.stages.map(({ tools: names, list }) => {
    const mayBeDynamic = names?.some((name) => !Object.hasOwn(definition.options.tools ?? {}, name)) ?? true;
    const offered = known.filter(({ name }) => names?.includes(name) ?? true);
    const own = [...offered, ...(mayBeDynamic ? standIns : [])];
    return classesOf(own.length > 0 && !list && compacts(definition) ? [...own, RECALL] : own, traitsOf);
  });
  return { definition, tools, ...settings };
}

export function stageAt({ definition: { stages } }: World, { outputs }: RunContext): Stage {
  return stages[Math.min(outputs.length, stages.length - 1)] ?? stages[0];
}

/** The gate of the present candidate. Where a plan's quorum is computed, it may be just what one of its calls needs. */
export function reviewAt(world: World, context: RunContext): Gates {
  const { fallback, stages } = world.definition;
  const { approval } = (context.fallback && fallback) ?? stageAt(world, context);
  const next = context.outputs.length + 1;
  const listed = stages[next]?.list ? (world.tools[next] ?? []) : [];
  return gatesOf(
    approval,
    listed.flatMap(({ gates }) => gates.map(quorumOf)),
  );
}

export function toolsAt({ tools }: World, { outputs }: RunContext): ToolClass[] {
  return tools[outputs.length] ?? [];
}

export function toolNamed(world: World, context: RunContext, name: string): ToolClass | undefined {
  return toolsAt(world, context).find((tool) => tool.name === name);
}
