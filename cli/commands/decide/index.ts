import { type Command, Option } from "commander";
import type { Refusal } from "../../../guards/standing.ts";
import { type StillOpen, submitDecision } from "../../../integrations/deciding.ts";
import { parseRequestId } from "../../../run/approval.ts";
import type { ApprovalRequest, Ruling } from "../../../run/approval-request.ts";
import { votesText } from "../../../visualizer/decisions.ts";
import { carryOn } from "../../../visualizer/root.ts";
import { collect } from "../../arguments.ts";
import { globalsOf, withHarness } from "../../config.ts";
import { usageError } from "../../errors.ts";
import { EXIT } from "../../exit-codes.ts";
import { finishWith, next, refuse, statusPart } from "../../outcome.ts";
import { dim, note, print, printJson } from "../../output.ts";
import { requestLines } from "../../request.ts";
import { agrees, canAsk } from "../../terminal.ts";
import { type CorrectionOptions, correctedSubject, correctionLines, isCorrecting } from "./correction.ts";

type Verb = Ruling["decision"];

interface Options extends CorrectionOptions {
  reviewer: string;
  role?: string[];
  tenant?: string;
  digest?: string;
  note?: string;
  to?: string;
}

const REFUSALS: Record<Refusal, string> = {
  not_found: "There is no such open request. Check its id, and give its tenant with --tenant.",
  forbidden: "This reviewer may not decide the request.",
  already_decided: "The request has already been decided.",
  expired: "The request has expired.",
  stale: "The digest is not that of the request as it stands. See it again with `pawl approvals`.",
};

const HELP = `
A decision covers what the reviewer saw. Give the --digest that \`pawl approvals\` printed, or leave it out on a
terminal to be shown the request and asked. The run is then carried on, and its outcome is the exit code.
An approval that leaves the request short of its quorum exits with 4.`;

function whoMayDecide({ by, role, requester }: ApprovalRequest): string {
  if (by) return `Only its requester, ${requester}, may.`;
  return `It needs --role ${role}${requester === undefined ? "" : `, and a reviewer other than ${requester}`}.`;
}

function confirm(request: ApprovalRequest, verb: Verb, corrected: unknown): Promise<boolean> {
  const correction = corrected === undefined ? [] : correctionLines(request, corrected);
  for (const line of [...requestLines(request), ...correction, ""]) note(line);
  return agrees(`Do you ${verb} this?`);
}

function refusalText(answer: Refusal, request: ApprovalRequest | undefined, reviewer: string): string {
  if (answer === "already_decided" && request?.approvedBy?.includes(reviewer))
    return `This reviewer has already approved, and counts once. The request has ${votesText(request)}.`;
  return REFUSALS[answer] + (answer === "forbidden" && request ? ` ${whoMayDecide(request)}` : "");
}

function finishOpen(command: Command, runId: string, stillOpen: StillOpen, isVote: boolean): void {
  const standing = isVote
    ? `Your approval is counted. The request stays open with ${votesText(stillOpen)}.`
    : `Your correction is stored. It needs an approval of its own, as request ${stillOpen.id}.`;
  if (globalsOf(command).json) printJson({ status: "waiting", runId, stillOpen });
  else print([statusPart("waiting"), "  ", dim(runId)], `  ${standing}`, next(`approvals --run ${runId}`));
  process.exitCode = EXIT.waiting;
}

/** The wrong verb would otherwise be told of in the library's words, which name no option. */
function assertCorrectable({ kind }: ApprovalRequest, verb: Verb): void {
  if (kind === "call" && verb === "approve")
    throw usageError("This request is for a tool call. Correct its arguments with `pawl revise`.");
  if (kind !== "call" && verb === "revise")
    throw usageError("This request is for a candidate. Correct it with `pawl approve`.");
}

async function decide(verb: Verb, id: string, options: Options, command: Command): Promise<void> {
  const runId = parseRequestId(id)?.runId;
  if (!runId) throw usageError(`"${id}" is not the id of a request. \`pawl approvals\` lists them.`);
  if (options.digest === undefined && !canAsk())
    throw usageError("There is no terminal to show the request on. Give the --digest that `pawl approvals` printed.");

  await withHarness(command, async (harness) => {
    const request = (await harness.approvals.list({ runId, limit: 1_000 })).find((open) => open.id === id);
    const digest = options.digest ?? request?.digest;
    if (digest === undefined || (!request && isCorrecting(options)))
      return refuse(command, "not_found", "There is no such open request.");
    const toCorrect = isCorrecting(options) ? request : undefined;
    if (toCorrect) assertCorrectable(toCorrect, verb);
    const corrected = toCorrect && (await correctedSubject(toCorrect, options));
    if (request && options.digest === undefined && !(await confirm(request, verb, corrected)))
      return refuse(command, "not_confirmed", "The request stays open.");

    const reviewer = { id: options.reviewer, roles: options.role, tenant: options.tenant };
    const change = verb === "approve" ? { value: corrected } : { args: corrected };
    const decision = { decision: verb, digest, reviewer, note: options.note, to: options.to, ...change };
    const outcome = await submitDecision(harness, harness, id, decision);
    if (outcome.answer === "invalid")
      return refuse(command, "invalid", "The correction does not fit, and the request stays open.", outcome.defect);
    if (outcome.answer !== "recorded")
      return refuse(command, outcome.answer, refusalText(outcome.answer, request, reviewer.id));
    const { stillOpen } = outcome;
    // A vote gives the run nothing to do. After a correction it has to tell the approver of the new request.
    if (stillOpen?.id === id) return finishOpen(command, runId, stillOpen, true);
    const result = await carryOn(harness, runId);
    if (stillOpen && result.status === "waiting") finishOpen(command, runId, stillOpen, false);
    else finishWith(command, result);
  });
}

function withCorrection(command: Command, whole: "value" | "args", description: string): void {
  command
    .addOption(new Option(`--${whole} <json>`, description).conflicts(["file", "set"]))
    .addOption(new Option("--file <path>", "the same from a file, or - for standard input").conflicts("set"))
    .option("--set <path=value>", "correct one field, such as lines.0.cents=1250 (repeatable)", collect);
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

  withCorrection(
    add("approve", "Approve a request, and carry its run on"),
    "value",
    "the whole candidate, corrected; plain text if the candidate is text",
  );
  add("reject", "Refuse a request, and carry its run on");
  withCorrection(add("revise", "Send a request back with a note"), "args", "other arguments for the tool call");
  add("transfer", "Hand a request's run to an owner").option("--to <owner>", "who (default: the workflow's owner)");
}
