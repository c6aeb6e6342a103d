import { type ModelReply, type ToolDefinition, textOf } from "../../base/model.ts";
import { withoutThinking } from "../../base/reasoning.ts";
import type { Execution } from "../../execution/execution.ts";
import { answerOf } from "../../run/conversation/answer.ts";
import type { Start } from "../../run/conversation/entries.ts";
import { FAILURES } from "../../run/reasons.ts";
import type { Acceptance } from "../../workflow/definition.ts";
import { malformed, type Reading } from "./candidate.ts";

// A server that fails to parse its model's tool call hands it on as text. Such a reply reads as if
// the tool had run. It is never run from there, since text can be quoted from anywhere.

/** Each pattern captures the tool's name. Every repetition is bounded, so a search is linear. */
const NAME = String.raw`(?:(?:functions|tools?|default_api)[.:])?([\w.:-]{1,128})`;
const GAP = String.raw`\s{0,40}`;
const keyed = (keys: string): string => String.raw`\\?["'](${keys})\\?["']${GAP}:${GAP}`;
const NAMED = String.raw`${keyed("?:name|tool|tool_name|toolName|function|action|recipient_name")}\\?["']${NAME}\\?["']`;
const ARGUMENT_KEYS = "arguments|parameters|args|input|params|action_input|tool_input";
const ARGUMENTS = keyed(`?:${ARGUMENT_KEYS}`);

/** What opens a call, or a list of them, in some model's chat template. */
const OPENING = [
  String.raw`<[|｜]{0,2}(?:\w{1,12}:)?(?:tool|function)[_▁]?(?:calls?|use|code)(?:[_▁](?:begin|start))?[|｜]{0,2}>`,
  String.raw`<[|｜](?:python_tag|python_start|tool▁sep|START_ACTION|action_start)[|｜]>`,
  String.raw`\[TOOL_(?:CALLS?|REQUEST)\]|<start_function_call>|\x60{3}tool_(?:code|call)`,
].join("|");

const patterns = (sources: string[]): RegExp[] => sources.map((source) => new RegExp(source, "gi"));

const MARKED_CALLS = patterns([
  String.raw`<function[=:]${GAP}["']?${NAME}`,
  String.raw`<[^\s<>]{0,16}(?:invoke|function|tool|tool_call|tool_use)\s{1,8}name=\\?["']?${NAME}`,
  String.raw`<(?:tool_name|function_name)>${GAP}${NAME}`,
  String.raw`\bto=(?=functions\.)${NAME}`,
  String.raw`<\|channel\|>\w{1,16} to=${NAME}`,
  // The name comes first, as with Mistral, DeepSeek, Kimi, GLM and Gemma.
  String.raw`(?:${OPENING})${GAP}(?:\[|call:|print\(|<name>)?${NAME}`,
  String.raw`(?:${OPENING})${GAP}[\[{][^<]{0,2000}?${NAMED}`,
  String.raw`(?:^|\n)Action: ${NAME}${GAP}Action Input:`,
  // Llama's and Gemini's Python, where it stands alone or has their prefix.
  String.raw`(?:^|\n)\[${NAME}\((?:\w{1,64}=|\)\])`,
  String.raw`\b(?=default_api\.|functions\.)${NAME}\(`,
]);

const BARE_CALLS = patterns([
  String.raw`${NAMED}${GAP},${GAP}(?:${keyed("?:id|type")}"[^"]{0,64}",${GAP})?${ARGUMENTS}`,
  String.raw`\{${GAP}${ARGUMENTS}[\s\S]{1,2000}?,${GAP}${NAMED}`,
]);

/** A model may draft a call while it reasons, and then answer without one. */
function textToSearch(reply: ModelReply): string {
  const whole = textOf(reply);
  const answer = answerOf(reply);
  if (answer.trim() === "" || whole.includes("<|channel|>")) return whole;
  return answer === whole ? whole : withoutThinking(whole);
}

const FENCE = "```";
const INLINE_CODE = /`[^`\n]+`/g;
/** Not "It looks like you want a refund", "You can relax" or "ann@example.com", which come before real calls. */
const EXAMPLE_CUES = [
  /\b(?:examples?(?!\.\w)|e\.g|for instance|syntax)\b/i,
  /\b(?:looks? like|like (?:this|so)|such as)\W*$/i,
  /\byou (?:can|could|would) (?:call|send|write|use|invoke)\b/i,
];
const PROGRAM =
  /^(?:[jt]sx?|javascript|typescript|py|python|go|rust|java|kotlin|csharp|ruby|php|swift|sh|bash|shell)\n/;
/** Models put a real call in a block of code too, but then the block has nothing else. */
const OPENS_WITH_CALL = /^\w+\s+(?:[[{<]|(?:print\()?(?:default_api|functions)\.)/;

function isExample(block: string, textBefore: string): boolean {
  const introduction = textBefore.trimEnd().slice(-200).split("\n").at(-1) ?? "";
  if (EXAMPLE_CUES.some((cue) => cue.test(introduction))) return true;
  return PROGRAM.test(block) && !OPENS_WITH_CALL.test(block);
}

/** Without the code that is only shown to the reader: that in a sentence, in a program or in an example. */
function withoutExamples(text: string): string {
  const kept = text.split(FENCE).map((piece, at, pieces) => {
    const isProse = at % 2 === 0;
    if (isProse) return piece.replace(INLINE_CODE, "");
    return isExample(piece, pieces[at - 1] ?? "") ? "" : piece;
  });
  return kept.some((piece) => piece.trim() !== "") ? kept.join(FENCE) : text;
}

function namesIn(text: string, forms: RegExp[]): string[] {
  const names = forms.flatMap((form) => Array.from(text.matchAll(form), ({ 1: name = "" }) => name));
  // Kimi numbers its calls: "functions.refund:0". Llama writes "refund.call(…)".
  return names.map((name) => name.replace(/:\d+$|\.call$|[.:]$/, "").toLowerCase());
}

/** The defect of a reply that spells out a call of a tool on offer, if it does. */
export async function readLeakedCall(
  { context, payloads }: Execution,
  { jsonSchema }: Acceptance,
  reply: ModelReply,
): Promise<Reading | undefined> {
  const text = textToSearch(reply);
  const searched = withoutExamples(text);
  const bare = namesIn(searched, BARE_CALLS);
  // An output may be meant to describe a call, as a plan does.
  const isAskedFor = bare.length > 0 && new RegExp(ARGUMENTS).test(JSON.stringify(jsonSchema ?? {}));
  const names = namesIn(searched, MARKED_CALLS).concat(isAskedFor ? [] : bare);
  if (names.length === 0 || !context.conversation) return undefined;
  const { tools } = await payloads.get<Start>(context.conversation.start);
  const offered = tools === undefined ? [] : await payloads.get<ToolDefinition[]>(tools);
  const tool = offered.find(({ name }) => names.includes(name.toLowerCase()));
  if (!tool) return undefined;
  const advice = `To use ${tool.name}, make a real tool call. Otherwise answer without it.`;
  const aside = "To only show a call, put it in `inline code`.";
  return malformed("leaked_call", `${FAILURES.leaked_call} ${advice} ${aside}`, text);
}
