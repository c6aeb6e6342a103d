import { DEFAULT_ROLE } from "../contract/approval.ts";
import { identityOf, shortHash } from "../contract/digest.ts";
import { PawlError } from "../contract/errors.ts";
import { withoutGaps } from "../contract/json.ts";
import type { ToolDefinition } from "../contract/model.ts";
import { withoutDefaults } from "../contract/schema.ts";
import { type Adapter, adapt } from "./adapters.ts";
import { POLICY_KEYS, policyMistake, sourceMistake } from "./mistakes.ts";
import { type AnyTool, isSdkTool, type Risks, type SdkTool, type ToolPolicy } from "./tool.ts";

const DEFAULT_TIMEOUT_MS = 60_000;

/** A tool as the pipeline sees it, with every default settled. */
export interface RegisteredTool extends ToolPolicy, Adapter {
  name: string;
  /** What the model calls it. */
  alias: string;
  /** All that the model is told of it. */
  offer: ToolDefinition;
  gated: boolean;
  thirdParty: boolean;
  timeoutMs: number;
  /** Changes when an approval given for the old definition should no longer count. */
  identity: string;
}

/** By name, since spreading an instance would leave out its getters. */
const policyIn = (source: object): Partial<ToolPolicy> =>
  withoutGaps(Object.fromEntries(POLICY_KEYS.map((key) => [key, Reflect.get(source, key)])));

/** What the tool says of itself, overruled by what the table sets. A gate keeps its reviewer unless given another. */
export function declaredPolicy(name: string, source: AnyTool, risks: Risks): Partial<ToolPolicy> {
  const entry = Object.hasOwn(risks, name) ? risks[name] : undefined;
  const own = isSdkTool(source) ? {} : policyIn(source);
  const listed = withoutGaps<Partial<ToolPolicy>>(typeof entry === "string" ? { risk: entry } : (entry ?? {}));
  if (!own.approval || !listed.approval) return { ...own, ...listed };
  const isReassigned = listed.approval.role !== undefined || listed.approval.by !== undefined;
  const kept = isReassigned ? { ...own.approval, role: undefined, by: undefined } : own.approval;
  return { ...own, ...listed, approval: { ...kept, ...withoutGaps(listed.approval) } };
}

/** Providers take 64 letters, digits, dashes and underscores. The hash keeps two names that clean up alike apart. */
function aliasOf(name: string): string {
  if (/^[A-Za-z_][\w-]{0,63}$/.test(name)) return name;
  return `${name.replace(/^[^A-Za-z_]|[^\w-]/g, "_").slice(0, 55)}_${shortHash(name).slice(0, 8)}`;
}

async function register(name: string, source: AnyTool, risks: Risks, isDynamic: boolean): Promise<RegisteredTool> {
  const declared = declaredPolicy(name, source, risks);
  // Naming the role is what keeps a standing policy from opening the gate.
  const escalation = declared.approval?.by
    ? declared.approval
    : { ...declared.approval, role: declared.approval?.role ?? DEFAULT_ROLE };
  const policy = (
    declared.risk === undefined ? { ...declared, risk: "external", approval: escalation } : declared
  ) as ToolPolicy;
  const mistake = sourceMistake(source) ?? policyMistake(policy);
  if (mistake) throw new PawlError("invalid_definition", `The tool "${name}" is not valid. ${mistake}`);

  const adapter = await adapt(source);
  const { risk, approval, version, idempotent = false, allowPersonalData = [] } = policy;
  const thirdParty = policy.thirdParty ?? (isDynamic || risk === "external");
  const gated = risk !== "read" || approval !== undefined || Boolean((source as SdkTool).needsApproval);
  const alias = aliasOf(name);
  const rules = { risk, gated, role: approval?.role, by: approval?.by, idempotent, thirdParty, allowPersonalData };
  return {
    ...policy,
    ...adapter,
    name,
    alias,
    offer: { name: alias, description: source.description, inputSchema: adapter.inputSchema },
    gated,
    thirdParty,
    timeoutMs: policy.timeoutMs ?? DEFAULT_TIMEOUT_MS,
    identity: identityOf({
      name,
      versions: [isSdkTool(source) ? undefined : source.version, version],
      schema: withoutDefaults(adapter.inputSchema),
      rules,
    }),
  };
}

export function registerAll(
  sources: Record<string, AnyTool>,
  risks: Risks,
  isDynamic: boolean,
): Promise<RegisteredTool[]> {
  return Promise.all(Object.entries(sources).map(([name, source]) => register(name, source, risks, isDynamic)));
}

export function findTool(tools: readonly RegisteredTool[], name: string): RegisteredTool | undefined {
  return tools.find((tool) => tool.name === name) ?? tools.find((tool) => tool.alias === name);
}
