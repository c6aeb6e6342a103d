import { remedyFor } from "../../actions/remedy.ts";
import { STRUCTURAL_CHECKS } from "../../actors/validation/candidate.ts";
import { listGuards } from "../../base/named-guards.ts";
import { chartEdges } from "../../machines/graph.ts";
import { SHARED_LINES } from "../../run/budget.ts";
import { severityOf } from "../../run/checks.ts";
import { REMEDY_LINES } from "../../run/needs.ts";
import { MODEL_FAILURES } from "../../run/reasons.ts";
import type { RegisteredTool } from "../../tools/registry.ts";
import type { ChildTool } from "../../tools/tool.ts";
import type { Acceptance, Definition } from "../../workflow/definition.ts";
import { code, duration, plain, table } from "./markdown.ts";

// The parts of a specification that come from one workflow's definition.

const yesNo = (flag: unknown): string => (flag ? "yes" : "no");

export function acceptancesOf({ stages, fallback }: Definition): [string, Acceptance][] {
  return [
    ...stages.map((stage): [string, Acceptance] => [stage.name, stage]),
    ...(fallback ? [["(fallback)", fallback] as [string, Acceptance]] : []),
  ];
}

export function routeTable({ stages }: Definition): string {
  const rows = stages.flatMap(({ name: stage, routes, router, safeRoute, list }) =>
    routes.map(({ name, when, owner, model }) => [
      code(stage),
      code(name),
      when ? "its `when` returns true" : "always",
      router ? `the router${name === safeRoute ? ", or as the safe route" : ""}` : "order",
      list
        ? "a list of calls"
        : owner
          ? `people: ${plain(owner)}`
          : model
            ? code(`${model.provider}/${model.modelId}`)
            : "the harness's model",
    ]),
  );
  return table(["Stage", "Route", "Eligible", "Chosen by", "Served by"], rows);
}

export function validationMatrix(definition: Definition): string {
  const { admission, requires, inputGuards } = definition.options;
  const guard =
    (where: string, onFail: "reject" | "clarify") =>
    ({ code: name, owner }: { code: string; owner?: string }) => [
      where,
      "invocation",
      code(name),
      plain(owner ?? "workflow"),
      "yes",
      severityOf(onFail),
      onFail,
    ];
  const guards = [
    ...[{ code: "invalid_input" }, ...listGuards(admission)].map(guard("admission", "reject")),
    ...listGuards(requires).map(guard("routing", "clarify")),
    ...listGuards(inputGuards).map(guard("each request", "reject")),
  ];
  const builtIn = Object.entries(STRUCTURAL_CHECKS).map(([name, { layer, onFail }]) => [
    "any stage",
    layer,
    code(name),
    "Pawl",
    "yes",
    severityOf(onFail),
    onFail,
  ]);
  const own = acceptancesOf(definition).flatMap(([where, { checks }]) =>
    checks.map((check) => [
      code(where),
      check.layer,
      code(check.code),
      plain(check.owner ?? "workflow"),
      yesNo(!check.judge),
      severityOf(check.onFail),
      check.onFail,
    ]),
  );
  return table(
    ["Where", "Layer", "Reason code", "Rule owner", "Deterministic", "Severity", "On failure"],
    [...guards, ...builtIn, ...own],
  );
}

type Remedy = keyof typeof REMEDY_LINES;

const CHANGES: Record<Remedy, string> = {
  wait: "time: a stored backoff, or the provider's Retry-After, and then a turn among the calls in line",
  replay: "time: a stored backoff, or the provider's Retry-After",
  repair: "the request shows the last candidate and its defects",
  regenerate: "a new sample of the same request",
  reprepare: "the context is loaded again, and must give another prompt",
  replan: "the request asks for a different approach",
  reroute: "a route that has not been tried, with another model or another request",
  clarify: "the requester's answer",
  compact: "the conversation is compacted, so that the request is smaller",
};

function triggersOf({ stages, options, policy }: Definition, remedy: Remedy): string[] {
  const faults = [...Object.keys(MODEL_FAILURES), "meter_unavailable"].filter(
    (name) => remedyFor(name as never, { policy }) === remedy,
  );
  const checks = [
    ...Object.entries(STRUCTURAL_CHECKS).map(([name, { onFail }]) => ({ code: name, onFail })),
    ...stages.flatMap((stage) => stage.checks),
  ];
  const others: Partial<Record<Remedy, readonly string[]>> = {
    wait: ["rate_limited", "provider_unavailable", "credit_refused"],
    replay: ["worker_lost", "config_unavailable"],
    reprepare: options.context ? ["context_unavailable", "context_incomplete"] : [],
    reroute: policy.rerouteOn,
    compact: options.compaction === false ? [] : ["request_too_large"],
    clarify: [
      ...Object.keys(options.requires ?? {}),
      ...(stages.some(({ router }) => router) ? ["route_ambiguous"] : []),
    ],
  };
  return [
    ...new Set([
      ...faults,
      ...checks.filter(({ onFail }) => onFail === remedy).map((check) => check.code),
      ...(others[remedy] ?? []),
    ]),
  ];
}

export function recoveryPolicies(definition: Definition): string {
  const { budget, policy } = definition;
  const rows = (Object.keys(REMEDY_LINES) as Remedy[]).map((remedy) => [
    remedy,
    code(...triggersOf(definition, remedy)),
    CHANGES[remedy],
    `${budget[REMEDY_LINES[remedy]]} ${code(REMEDY_LINES[remedy])}`,
    code(chartEdges.find(({ id }) => id === (remedy === "compact" ? "retrySmaller" : remedy))?.to),
  ]);
  const owner = policy.transfer?.owner;
  const waysOut = [
    policy.fallback && "tries its fallback",
    policy.waiver && "asks for a waiver",
    owner ? `is transferred to ${plain(owner)}` : "fails",
  ];
  const ending = `A wait follows a call that a busy provider or balance turned away, and takes its place. Each of the others spends a model call. A check that gives no answer is asked again, up to ${budget.checkRetries} ${code("checkRetries")}. With no attempt left, or on a failure whose fingerprint it has seen before, the run ${waysOut.filter(Boolean).join(", or else ")}.`;
  return `${table(["Policy", "Eligible reason codes", "What must change", "Limit", "Next state"], rows)}\n\n${ending}`;
}

export function fallbackPolicy({ policy: { fallback, waiver }, options }: Definition): string {
  const listed = (texts: string[]): string => texts.map(plain).join(", ");
  const rows = [];
  if (fallback) {
    const ceiling = `${fallback.afterWrites ? "also" : "never"} after a write; not applicable: ${code(...(options.fallback?.notApplicable ?? [])) || "no check"}`;
    rows.push([
      code(fallback.label),
      code(...(fallback.on ?? [])) || "any failure",
      listed(fallback.preserves),
      listed([...fallback.lost, "each check that its value fails or that is left out"]),
      ceiling,
      plain(fallback.notice),
    ]);
  }
  if (waiver)
    rows.push([
      code("waived"),
      code(...(waiver.covers ?? [])) || "any soft check",
      "schema, hard checks",
      "each check that failed or was left out",
      "needs a reviewer",
      plain(waiver.notice),
    ]);
  const rule =
    rows.length > 0 ? "\n\nEach is tried once, ends the run as `degraded`, and never returns to the normal path." : "";
  return table(["Label", "Triggered by", "Preserves", "Loses", "Ceiling", "Notice"], rows) + rule;
}

export function toolTable({ options }: Definition, tools: RegisteredTool[]): string {
  const rows = tools.map(({ name, risk, gated, idempotent, transactional, thirdParty, timeoutMs }) => [
    code(name),
    risk,
    yesNo(gated),
    yesNo(idempotent),
    yesNo(transactional),
    yesNo(thirdParty),
    duration(timeoutMs),
  ]);
  const caveat = options.dynamicTools
    ? "\n\nMore are found at run time. One without a declared risk counts as external, and goes to a person."
    : "";
  return (
    table(["Tool", "Risk", "Needs approval", "Idempotent", "Transactional", "Third party", "Timeout"], rows) + caveat
  );
}

export function deferredTable(tools: RegisteredTool[]): string {
  const rows = tools.flatMap(({ name, risk, deferral }) => {
    if (!deferral) return [];
    const by = deferral.byClient ? "the requester's client" : "whoever its `run` gives the token";
    const onExpiry = risk === "read" ? "the call has failed" : "the outcome is unknown, and has to be reconciled";
    return [[code(name), by, duration(deferral.expiresInMs), onExpiry]];
  });
  return table(["Tool", "Completed by", "Expires after", "On expiry"], rows);
}

export function childTable({ options: { fallback } }: Definition, tools: RegisteredTool[]): string {
  const row = (startedBy: string, { workflow, budget = {} }: ChildTool["child"], otherwise: string): string[] => {
    const asked = Object.entries(budget).flatMap(([line, most]) => (most === undefined ? [] : `${most} ${code(line)}`));
    const share = asked.length > 0 ? `${asked.join(", ")}; otherwise ${otherwise}` : otherwise;
    return [startedBy, `${code(workflow.id)}, version ${workflow.version}`, share];
  };
  const rows = tools.flatMap(({ name, child }) =>
    child ? [row(code(name), child, "an even share of what is left")] : [],
  );
  if (fallback?.workflow)
    rows.push(row("the fallback", { workflow: fallback.workflow, budget: fallback.budget }, "what is left"));
  const rule = `\n\nA child's share of ${code(...SHARED_LINES)} is set aside from this run's budget when it starts. The run ends after its children.`;
  return table(["Started by", "Workflow", "Gets at most"], rows) + (rows.length > 0 ? rule : "");
}

export function conversationPolicy({ options: { compaction }, budget }: Definition): string {
  const atTokens = typeof compaction === "object" ? compaction?.atTokens : undefined;
  const size =
    atTokens === undefined ? "an eighth of the `tokens` budget" : `${atTokens.toLocaleString("en-US")} tokens`;
  const compacted = [
    "compaction",
    `a request would pass ${size} or nearly fill the model's window, or a provider refuses it as too large`,
    "old tool results become stubs, and then a counted model call summarises",
    `${budget.compactions} ${code("compactions")}`,
  ];
  const steered = [
    "steering",
    "the requester sends a message, and a model call can still follow",
    "the candidate and the calls that have not started are withdrawn, and the model is sent the message",
    `${budget.steers} ${code("steers")}`,
  ];
  return table(["Change", "When", "What happens", "Limit"], compaction === false ? [steered] : [compacted, steered]);
}

export function guardrailTable({ options: { guardrails, tools, dynamicTools } }: Definition): string {
  if (!tools && !dynamicTools) return "None: the workflow has no tools.";
  const before = (name: string, owner: string, override: string): string[] => [
    "before approval",
    code(name),
    owner,
    "the call is denied",
    override,
  ];
  const after = (name: string, owner: string): string[] => [
    "on the way to the audit trail",
    code(name),
    owner,
    "the entry is withheld",
    "nobody",
  ];
  const rows = [
    before("personal_data", "Pawl", "a tool's `allowPersonalData`"),
    ...listGuards(guardrails?.before).map((guard) => before(guard.code, plain(guard.owner ?? "workflow"), "nobody")),
    after("redaction", "Pawl"),
    ...Object.keys(guardrails?.after ?? {}).map((name) => after(name, "workflow")),
  ];
  return `${table(["Where", "Guardrail", "Rule owner", "On failure", "Who can override"], rows)}\n\nA harness may add its own.`;
}
