import type { ApprovalRequest } from "../run/approval-request.ts";
import { votesText } from "../visualizer/decisions.ts";
import { escapeDisguises } from "../visualizer/disguises.ts";
import { ancestryText } from "../visualizer/family.ts";
import { shellWord } from "./arguments.ts";
import { pawl } from "./hints.ts";
import { block, bold, dim, type Line, styled } from "./output.ts";
import { ancestorText, inline, moment, valueLines } from "./wording.ts";

const INSET = "    ";

function section(title: string, lines: string[]): Line[] {
  return lines.length > 0 ? [["  ", bold(title)], ...lines.map(escapeDisguises)] : [];
}

/** All that the digest covers, with nothing cut short. */
export function requestLines(request: ApprovalRequest): Line[] {
  const { kind, tool, tenant, requester, findings = [], calls = [], evidence, duplicateOf, referrals = [] } = request;
  const votes = votesText(request);
  const facts = [
    `workflow ${ancestryText(request)}`,
    tenant !== undefined && `tenant ${tenant}`,
    requester !== undefined && `asked by ${requester}`,
    request.by ? "for the requester to decide" : `needs role ${request.role}`,
    `expires ${moment(request.expiresAt)}`,
  ];
  const plannedCall = (call: (typeof calls)[number]): string =>
    `${INSET}${call.tool} ${inline(call.args)}${call.covered ? "" : " (asks again)"}`;
  return [
    [bold(request.id), `  ${kind}`],
    dim(`  ${facts.filter(Boolean).join(" · ")}`),
    ...(request.ancestors ?? []).map((above) => dim(`  under ${ancestorText(above)}`)),
    ...(duplicateOf ? [styled("yellow", `  An identical call has already run: ${duplicateOf}`)] : []),
    ...(votes ? [styled("cyan", `  ${escapeDisguises(votes)}`)] : []),
    ...section(
      "Why a person is asked",
      referrals.flatMap(({ message }) => block(message, INSET)),
    ),
    ...section(
      "Findings",
      findings.flatMap(({ code, message }) => block(`${code}: ${message}`, INSET)),
    ),
    ...(kind === "call"
      ? section(`Call of ${tool}`, valueLines(request.args, INSET))
      : section("Candidate", valueLines(request.candidate, INSET))),
    ...section("Calls that follow", calls.map(plannedCall)),
    ...section("Evidence", evidence === undefined ? [] : valueLines(evidence, INSET)),
  ];
}

/** The command that approves the request as shown. It leaves only the reviewer to fill in. */
export function approveCommand({ id, digest, role, tenant }: ApprovalRequest): string {
  const flags = Object.entries({ digest, tenant, role }).filter(([, value]) => value !== undefined);
  return `${pawl()} approve ${id} ${flags.map(([name, value = ""]) => `--${name}=${shellWord(value)}`).join(" ")} --reviewer`;
}
