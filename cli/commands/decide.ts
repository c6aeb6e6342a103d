import { createInterface } from "node:readline";
import type { Command } from "commander";
import { parseRequestId } from "../../run/approval.ts";
import type { ApprovalRequest, Ruling } from "../../run/approval-request.ts";
import type { DecisionAnswer } from "../../runtime/api/approvals.ts";
import { collect } from "../arguments.ts";
import { withHarness } from "../config.ts";
import { usageError } from "../errors.ts";
import { parseJson } from "../input.ts";
import { finishWith, refuse } from "../outcome.ts";
import { note } from "../output.ts";
import { requestLines } from "../request.ts";

type Verb = Ruling["decision"];

interface Options {
  reviewer: string;
  role?: string[];
  tenant?: string;
  digest?: string;
  note?: string;
  args?: string;
  to?: string;
}

const REFUSALS: Record<Exclude<DecisionAnswer, "recorded">, string> = {
  not_found: "There is no such open request. Check its id, and give its tenant with --tenant.",
  forbidden: "This reviewer may not decide the request.",
  already_decided: "The request has already been decided.",
  expired: "The request has expired.",
  stale: "The digest is not that of the request as it stands. See it again with `pawl approvals`.",
};

const HELP = `
A decision covers what the reviewer saw. Give the --digest that \`pawl approvals\` printed, or leave it out on a
terminal to be shown the request and asked. The run is then carried on, and its outcome is the exit code.`;

function whoMayDecide({ by, role, requester }: ApprovalRequest): string {
  if (by) return `Only its requester, ${requester}, may.`;
  return `It needs --role ${role}${requester === undefined ? "" : `, and a reviewer other than ${requester}`}.`;
}

/** Anything but a yes is a no, an interrupt and the end of input included. */
async function confirm(request: ApprovalRequest, verb: Verb): Promise<boolean> {
  for (const line of [...requestLines(request), ""]) note(line);
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await new Promise<string | void>((resolve) =>
    terminal.once("close", resolve).question(`Do you ${verb} this? [y/N] `, resolve),
  );
  terminal.close();
  if (answer === undefined) note("");
  return /^y(es)?$/i.test(answer?.trim() ?? "");
}

async function decide(verb: Verb, id: string, options: Options, command: Command): Promise<void> {
  const runId = parseRequestId(id)?.runId;
  if (!runId) throw usageError(`"${id}" is not the id of a request. \`pawl approvals\` lists them.`);
  if (options.digest === undefined && !(process.stdin.isTTY && process.stderr.isTTY))
    throw usageError("There is no terminal to show the request on. Give the --digest that `pawl approvals` printed.");
  const args = options.args === undefined ? undefined : parseJson(options.args, "--args");

  await withHarness(command, async (harness) => {
    const request = (await harness.approvals.list({ runId, limit: 1_000 })).find((open) => open.id === id);
    const digest = options.digest ?? request?.digest;
    if (digest === undefined) return refuse(command, "not_found", "There is no such open request.");
    if (request && options.digest === undefined && !(await confirm(request, verb)))
      return refuse(command, "not_confirmed", "The request stays open.");

    const reviewer = { id: options.reviewer, roles: options.role, tenant: options.tenant };
    const ruling = { decision: verb, reviewer, note: options.note, args, to: options.to };
    const answer = await harness.approvals.decide(id, { ...ruling, digest });
    if (answer === "recorded") return finishWith(command, await harness.wait(runId));
    const hint = answer === "forbidden" && request ? ` ${whoMayDecide(request)}` : "";
    refuse(command, answer, REFUSALS[answer] + hint);
  });
}

export function register(program: Command): void {
  const add = (verb: Verb, description: string): Command =>
    program
      .command(verb)
      .description(description)
      .argument("<request>", "the request's id, from `pawl approvals`")
      .requiredOption("--reviewer <id>", "who decides")
      .option("--role <role>", "a role that the reviewer holds (repeatable)", collect)
      .option("--tenant <id>", "the reviewer's tenant, which must be the run's")
      .option("--digest <digest>", "that of the request as it was reviewed")
      .option("--note <text>", "why; the model may be shown it")
      .addHelpText("after", HELP)
      .action((id: string, options: Options, command: Command) => decide(verb, id, options, command));

  add("approve", "Approve a request, and carry its run on");
  add("reject", "Refuse a request, and carry its run on");
  add("revise", "Send a request back with a note").option("--args <json>", "other arguments for the tool call");
  add("transfer", "Hand a request's run to an owner").option("--to <owner>", "who (default: the workflow's owner)");
}
