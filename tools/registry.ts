import { atOnce } from "../base/awaitable.ts";
import { identityOf, shortHash } from "../base/digest.ts";
import { withoutGaps } from "../base/json.ts";
import type { ToolDefinition } from "../base/model.ts";
import { refuse, validate } from "../base/options.ts";
import { withoutDefaults } from "../base/schemas/schema.ts";
import { asDeclared, DEFAULT_ROLE } from "../run/approval.ts";
import { DAY_MS } from "../run/budget.ts";
import { wellFormed } from "../run/conversation/sendable.ts";
import type { Call } from "../run/record.ts";
import { type Adapter, adapt } from "./adapters.ts";
import { checkProviderTool, isRunByProvider } from "./provider-tools.ts";
import { POLICY_KEYS, policySchema, toolSchema } from "./schemas.ts";
import {
  type AnyTool,
  type ChildTool,
  childOf,
  type DynamicTool,
  isSdkTool,
  isTransactional,
  type Risks,
  type SdkTool,
  type ToolPolicy,
} from "./tool.ts";

const DEFAULT_TIMEOUT_MS = 60_000;

/** A tool as the pipeline sees it, with every default settled. */
export interface RegisteredTool extends ToolPolicy, Adapter {
  name: string;
  /** What the model calls it. */
  alias: string;
  /** All that the model is told of it. */
  describe(): ToolDefinition;
  gated: boolean;
  thirdParty: boolean;
  timeoutMs: number;
  transactional?: true;
  deferral?: Call["deferral"];
  child?: ChildTool["child"];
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

/** An SDK tool's description may be a function, which is asked for each request. */
function describer({ description }: AnyTool, definition: ToolDefinition): () => ToolDefinition {
  const described = (text: string | undefined): ToolDefinition => ({
    ...definition,
    description: text && wellFormed(text),
  });
  if (typeof description === "function")
    return () => described(atOnce(description({} as never), "A tool's `description`"));
  const fixed = described(description);
  return () => fixed;
}

function hasCode(source: AnyTool): boolean {
  return typeof (isSdkTool(source) ? source.execute : (source as Partial<DynamicTool>).run) === "function";
}

/** What only a tool and its entry in `risks` together can show to be wrong. */
export function checkPolicy(source: AnyTool, policy: Partial<ToolPolicy>, heading: string): void {
  validate(policySchema(), { ...policy, transactional: isTransactional(source) }, heading);
  if (childOf(source)) {
    if (policy.risk !== "read" || policy.approval || policy.deferred)
      refuse(`${heading} A child run has no gate of its own. Put the gates on the child's tools.`);
  } else if (!hasCode(source) && !policy.deferred && !(isSdkTool(source) && isRunByProvider(source))) {
    const advice = "For a tool that a client runs, add `deferred: true` to its entry in `risks`.";
    refuse(`${heading} \`execute\` must be a function, or Pawl can't run the tool. ${advice}`);
  }
  checkProviderTool(source, policy, heading);
}

function deferralOf(source: AnyTool, { deferred }: ToolPolicy): Call["deferral"] {
  if (!deferred) return undefined;
  const { expiresInMs = DAY_MS } = deferred === true ? {} : deferred;
  return { expiresInMs, byClient: !hasCode(source) || undefined };
}

async function register(name: string, source: AnyTool, risks: Risks, isDynamic: boolean): Promise<RegisteredTool> {
  const heading = `The tool "${name}" is not valid.`;
  validate(toolSchema(), source, heading);
  const declared = declaredPolicy(name, source, risks);
  // Naming the role is what keeps a standing policy from opening the gate.
  const escalation = declared.approval?.by
    ? declared.approval
    : { ...declared.approval, role: declared.approval?.role ?? DEFAULT_ROLE };
  const policy = (
    declared.risk === undefined ? { ...declared, risk: "external", approval: escalation } : declared
  ) as ToolPolicy;
  checkPolicy(source, policy, heading);
  const child = childOf(source);
  if (child && isDynamic) refuse(`${heading} A child run goes in \`tools\`, so that it is registered with its parent.`);

  const adapter = await adapt(source);
  const { risk, approval, version, idempotent = false, allowPersonalData = [] } = policy;
  const thirdParty = policy.thirdParty ?? (isDynamic || risk === "external");
  const gated = risk !== "read" || approval !== undefined || Boolean((source as SdkTool).needsApproval);
  const alias = aliasOf(name);
  const reviewers = { role: asDeclared(approval?.role), by: approval?.by, quorum: asDeclared(approval?.quorum) };
  const deferral = deferralOf(source, policy);
  const transactional = isTransactional(source) || undefined;
  const kind = { idempotent, transactional, byClient: deferral?.byClient };
  const rules = { risk, gated, ...reviewers, ...kind, thirdParty, allowPersonalData };
  return {
    ...policy,
    ...adapter,
    name,
    alias,
    describe: describer(source, { name: alias, inputSchema: adapter.offered, ...adapter.extras }),
    gated,
    thirdParty,
    transactional,
    deferral,
    child,
    timeoutMs: policy.timeoutMs ?? DEFAULT_TIMEOUT_MS,
    identity: identityOf({
      name,
      versions: [isSdkTool(source) ? undefined : (source as Partial<ToolPolicy>).version, version],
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

const LISTED_TOOLS = 50;

/** What to tell a model that asked for a tool by a name that none has. Only the exact name ever runs one. */
export function hintFor(tools: readonly RegisteredTool[], name: string): string | undefined {
  const plain = (text: string): string => text.toLowerCase().replace(/[^a-z\d]/g, "");
  // Models add a namespace or a stray token of their template, or leave a server's prefix out.
  const asked = plain(name.slice(0, 200));
  const aliases = tools.map(({ alias }) => alias);
  const same = aliases.filter((alias) => plain(alias) === asked);
  const near = aliases.filter(
    (alias) => asked !== "" && (asked.includes(plain(alias)) || plain(alias).includes(asked)),
  );
  const quoted = (names: string[]): string[] => names.slice(0, LISTED_TOOLS).map((each) => `"${each}"`);
  if (near.length > 0) return `Did you mean ${quoted(same.length > 0 ? same : near).join(" or ")}?`;
  return aliases.length > 0 ? `The tools are ${quoted(aliases).join(", ")}.` : undefined;
}
