import { DEFAULT_ROLE } from "../contract/approval.ts";
import { identityOf, shortHash } from "../contract/digest.ts";
import { PawlError } from "../contract/errors.ts";
import type { ToolDefinition } from "../contract/model.ts";
import { withoutDefaults } from "../contract/schema.ts";
import { type Adapter, adapt } from "./adapters.ts";
import {
  type AnyTool,
  isSdkTool,
  policyMistake,
  type Risks,
  shapeMistake,
  strayKeyMistake,
  type ToolPolicy,
} from "./tool.ts";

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

/** What the tool says of itself, overruled by the workflow's table. */
export function declaredPolicy(name: string, source: AnyTool, risks: Risks): Partial<ToolPolicy> {
  const listed = Object.hasOwn(risks, name) ? risks[name] : undefined;
  return { ...(isSdkTool(source) ? {} : source), ...(typeof listed === "string" ? { risk: listed } : listed) };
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
  // One without a risk goes to a person whatever else it says, so it may carry fields of its own.
  const mistake = shapeMistake(source) ?? (declared.risk && strayKeyMistake(source)) ?? policyMistake(policy);
  if (mistake) throw new PawlError("invalid_definition", `The tool "${name}" is not valid. ${mistake}`);

  const adapter = await adapt(source);
  const { risk, approval, version, idempotent = false, allowPersonalData = [] } = policy;
  const thirdParty = policy.thirdParty ?? (isDynamic || risk === "external");
  const gated = risk !== "read" || approval !== undefined || (isSdkTool(source) && Boolean(source.needsApproval));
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
