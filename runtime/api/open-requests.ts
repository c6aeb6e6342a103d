import { callPolicyOf, vet } from "../../execution/calls/vetting.ts";
import { configScopeOf, configure } from "../../execution/configuration.ts";
import { factOfRuling, recheck } from "../../execution/decision.ts";
import type { Execution } from "../../execution/execution.ts";
import { errorText, isStoreFault, NEVER } from "../../execution/user-code.ts";
import { expiryOf, isOutdatedApproval, requestIdOf } from "../../run/approval.ts";
import type { OpenRequest } from "../../run/record.ts";
import { findTool, type RegisteredTool } from "../../tools/registry.ts";
import type { WorkingCopy } from "../driver/working-copy.ts";

// For the doctor: what would become of each open request if it were approved under this process's workflows. The
// questions are put to the code that a real approval, and the screening that follows it, would ask.

export type RequestProblem =
  "changed_rules" | "changed_tool" | "missing_tool" | "tools_unavailable" | "fails_check" | "fails_guardrail";

export interface InvalidatedRequest {
  requestId: string;
  runId: string;
  workflow: string;
  tenant?: string;
  kind: OpenRequest["kind"];
  /** The tool, where the problem is with one call. */
  tool?: string;
  problem: RequestProblem;
  message: string;
}

type Flaw = Pick<InvalidatedRequest, "problem" | "message" | "tool">;

/** A plan's calls run in the stage after its own, with that stage's tools. */
async function toolsFor(execution: Execution, { kind }: OpenRequest): Promise<RegisteredTool[]> {
  const stage = kind === "call" ? undefined : execution.definition.stages[execution.context.outputs.length + 1];
  return (await configure(configScopeOf(execution, stage))).tools;
}

async function flawInCalls(execution: Execution, request: OpenRequest): Promise<Flaw | undefined> {
  if (request.calls.length === 0) return undefined;
  let tools: RegisteredTool[];
  try {
    tools = await toolsFor(execution, request);
  } catch (error) {
    if (isStoreFault(error)) throw error;
    const message = `Its tools could not be listed, so it was not checked: ${errorText(execution.services, error)}`;
    return { problem: "tools_unavailable", message };
  }
  for (const { tool: name, args, policy } of request.calls) {
    const tool = findTool(tools, name);
    if (!tool) return { problem: "missing_tool", tool: name, message: `The tool "${name}" is no longer offered.` };
    if (callPolicyOf(execution, tool) !== policy) {
      const message = `The schema (its descriptions too), version or settings of "${name}" have changed, or the guardrails have.`;
      return { problem: "changed_tool", tool: name, message };
    }
    const { denial, checks } = await vet(execution, tool, { toolCallId: "", tool: name, input: args, args });
    if (denial) {
      const message = `The guardrail "${checks?.[0]?.code}" does not pass the call of "${name}".`;
      return { problem: "fails_guardrail", tool: name, message };
    }
  }
  return undefined;
}

async function flawInRules(execution: Execution, request: OpenRequest): Promise<Flaw | undefined> {
  const approval = factOfRuling(execution, request.number, "", { decision: "approve" });
  const rechecked = { ...approval, ...(await recheck(execution, request)) };
  if (isOutdatedApproval(rechecked, request)) {
    const message =
      "The output's schema (its descriptions too), the checks, the reviewer or the run's input has changed.";
    return { problem: "changed_rules", message };
  }
  const { hardFailure } = rechecked;
  return hardFailure && { problem: "fails_check", message: `The candidate does not pass "${hardFailure.code}".` };
}

/** The run's requests that have not expired, and those of them that an approval would no longer let through. */
export async function examineRequests(copy: WorkingCopy): Promise<{ open: number; invalidated: InvalidatedRequest[] }> {
  const { run, requests = [] } = copy.record.context;
  const open = requests.filter((request) => expiryOf(request) > copy.env.now());
  const invalidated: InvalidatedRequest[] = [];
  for (const request of open) {
    const execution = copy.execution(NEVER);
    const flaw = (await flawInCalls(execution, request)) ?? (await flawInRules(execution, request));
    if (!flaw) continue;
    const { id: runId, workflow, tenant } = run;
    const requestId = requestIdOf(runId, request.number);
    invalidated.push({ requestId, runId, workflow, tenant, kind: request.kind, ...flaw });
  }
  return { open: open.length, invalidated };
}
