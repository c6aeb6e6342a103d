import { dig } from "../../base/json.ts";
import type { ModelFailure, ModelFailureCode } from "../../base/model.ts";
import type { SpecUsage } from "../model-spec.ts";
import { type Evidence, gather } from "./evidence.ts";
import { usageIn } from "./raw-signs.ts";
import { outputRoomIn, saysTooLarge, windowIn } from "./size-complaints.ts";
import { isDailyLimit, statedWaitMs } from "./stated-waits.ts";

export interface Classified {
  failure: ModelFailure;
  /** The model may have worked on the request, so the provider may bill it. */
  billable: boolean;
  usage: SpecUsage | undefined;
}

interface Circumstances {
  nowMs: number;
  /** The package got as far as making its request. */
  wasSent: boolean;
  /** How far a streamed reply had got. */
  stream: "none" | "open" | "flowing";
  /** The output limit that was sent, with any thinking on top of it. 0 if there was none. */
  outputTokens: number;
  scrub: (explanation: string) => string;
}

type ErrorCode = Exclude<ModelFailureCode, "reply_cut_off" | "call_aborted">;

const SUMMARIES: Record<ErrorCode, string> = {
  provider_unavailable: "The provider is unavailable",
  rate_limited: "The provider is limiting the rate of requests",
  model_timeout: "The request to the provider timed out",
  reply_interrupted: "The reply broke off",
  reply_malformed: "The model's reply is malformed",
  tool_choice_ignored: "The model had to call a tool, and called none",
  quota_exhausted: "The account's quota or credit is used up",
  request_too_large: "The request is too large for the model",
  model_refused: "The provider's content filter refused the request",
  provider_unauthorized: "The provider's credential is missing, wrong or not allowed to do this",
  provider_rejected: "The model call was rejected",
};

const QUOTA =
  /insufficient_quota|credit_balance_exhausted|_spend_limit_(?:exceeded|reached)|usage_limit_exceeded|billing_/;
const QUOTA_WORDS = /credit balance is too low|reached your specified (?:workspace )?API usage limits/i;
const TOO_LARGE =
  /exceed_context_size_error|context_window_exceeded|model_max_prompt_tokens_exceeded|context_length_exceeded|request_too_large/;
const FILTERED = /content_filter|content_policy_violation/;
const MODEL_DEFECT = /tool_use_failed|json_validate_failed|output_parse_failed|schema_enforcement_failed/;
const UNAUTHORIZED = /AI_LoadAPIKeyError|authentication_error|permission_error|invalid_api_key|API_KEY_INVALID/;
const THROTTLED_WORDS = /too many (?:tokens|requests)[^.]{0,20}, please wait/i;
const UNREADABLE = /^AI_(?:TypeValidation|JSONParse|InvalidResponseData)Error$/;
const MISSING_FIELD = /^Cannot read properties of|is not iterable/;
const REPLY_FIELD = /"(?:id|model|choices|output|content|candidates|usage|usageMetadata|stopReason)"|^\s*\{\s*\}/;
const NEVER_SENT = /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(?:HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT|CERT/;
const TIMED_OUT = /TimeoutError|ETIMEDOUT|UND_ERR_(?:HEADERS|BODY)_TIMEOUT/;
const CONNECTION_LOST = /ECONNRESET|ECONNABORTED|EPIPE|UND_ERR_|AI_APICallError|AI_EmptyResponseBodyError/;
const BUSY_WORDS = /overloaded|high demand|(?:at|over|exceeded) capacity/i;
const OVERLOADED = /overloaded|server_error|\bapi_error/;

/** The adapters' own `isRetryable` is no guide: it is true for an empty account. */
export function classify(error: unknown, circumstances: Circumstances): Classified {
  const evidence = gather(error);
  const code = codeOf(evidence, circumstances);
  const failure: ModelFailure = { code, message: describe(code, evidence, circumstances) };
  const retryAfterMs = statedWaitMs(evidence, circumstances.nowMs);
  if (retryAfterMs !== undefined) failure.retryAfterMs = retryAfterMs;
  const isRefused = code === "provider_rejected" || code === "request_too_large";
  const outputRoom = isRefused && outputRoomIn(evidence.words, circumstances.outputTokens);
  if (outputRoom) failure.outputRoom = outputRoom;
  const window = code === "request_too_large" && windowIn(evidence.words);
  if (window) failure.window = window;
  if (code === "model_timeout" && evidence.labels.includes("UND_ERR_HEADERS_TIMEOUT")) failure.neededMoreTime = true;
  const billable = circumstances.stream === "flowing" || isBillable(code, evidence);
  if (!billable && isBusy(code, evidence)) failure.isBusy = true;
  return { failure, billable, usage: usageIn(evidence.body) };
}

function isBusy(code: ErrorCode, { status, labels, explanation }: Evidence): boolean {
  if (code !== "provider_unavailable") return code === "rate_limited";
  return status === 529 || BUSY_WORDS.test(`${labels.join(" ")} ${explanation}`);
}

function codeOf(evidence: Evidence, { stream, wasSent }: Circumstances): ErrorCode {
  const { status = 0, headers, labels, explanation, words } = evidence;
  const named = labels.join(" ");
  const isRateLimit = status === 429 || named.includes("rate_limit") || THROTTLED_WORDS.test(explanation);
  // A reply that can't be read is the model's own text, which may say anything.
  if (isUnreadable(evidence, wasSent)) return "reply_malformed";
  if (status === 402 || QUOTA.test(named) || QUOTA_WORDS.test(explanation)) return "quota_exhausted";
  if (status === 413 || TOO_LARGE.test(named) || saysTooLarge(words, isRateLimit)) return "request_too_large";
  if (isRateLimit && isDailyLimit(evidence)) return "quota_exhausted";
  if (FILTERED.test(named)) return "model_refused";
  if (MODEL_DEFECT.test(named))
    return /did not call a tool/i.test(explanation) ? "tool_choice_ignored" : "reply_malformed";
  if (status === 401 || status === 403 || UNAUTHORIZED.test(named)) return "provider_unauthorized";
  if (status >= 400 && headers["x-should-retry"] === "false") return "provider_rejected";
  if (stream === "flowing") return "reply_interrupted";
  if (isRateLimit) return "rate_limited";
  if (status === 408 || TIMED_OUT.test(named)) return "model_timeout";
  if (status === 409 || status >= 500 || headers["x-should-retry"] === "true") return "provider_unavailable";
  if (status >= 300 || named.includes("invalid_request_error")) return "provider_rejected";
  if (OVERLOADED.test(named)) return "provider_unavailable";
  if (stream === "open") return "reply_interrupted";
  const isNetwork = NEVER_SENT.test(named) || CONNECTION_LOST.test(named) || explanation === "fetch failed";
  return isNetwork ? "provider_unavailable" : "provider_rejected";
}

/**
 * The provider answered in full, and its package could not read the answer. A web page, or JSON with
 * no trace of a reply, comes from something in between, and an error in the body has its own class.
 */
function isUnreadable({ status = 200, labels, explanation, body, bodyText }: Evidence, wasSent: boolean): boolean {
  const root = Array.isArray(body) ? body[0] : body;
  const isError = dig(root, "error") || dig(root, "response", "error") || dig(root, "type") === "error";
  // Anthropic's package reports a first chunk that it can't read as a 500, with its own error as the body.
  if (UNREADABLE.test(String(dig(root, "name"))) && status === 500) return !dig(root, "value", "error");
  if (status >= 300 || isError) return false;
  if (bodyText !== undefined) return /^\s*[[{]/.test(bodyText) && REPLY_FIELD.test(bodyText);
  // Some packages trip over a reply with no choices in it.
  if (labels.includes("TypeError") && MISSING_FIELD.test(explanation)) return wasSent;
  // Options that a package refuses, and a stream that ends early, fail with the same kinds of error.
  if (labels.includes("AI_InvalidArgumentError") || explanation.includes("without a finish reason")) return false;
  return labels.some((label) => UNREADABLE.test(label));
}

function isBillable(code: ErrorCode, { status = 0, labels }: Evidence): boolean {
  if (code === "reply_malformed" || code === "tool_choice_ignored") return true;
  const named = labels.join(" ");
  if (status >= 300 || NEVER_SENT.test(named) || OVERLOADED.test(named)) return false;
  return code === "model_timeout" || code === "reply_interrupted" || code === "provider_unavailable";
}

function describe(code: ErrorCode, { status, labels, explanation }: Evidence, { scrub }: Circumstances): string {
  const label = labels.find((name) => /^[a-z_]{3,48}$/i.test(name) && !/^(?:AI_APICall|Type)?Error$/i.test(name));
  const facts = [status && `HTTP ${status}`, label].filter(Boolean).join(", ");
  // For every other class the code says all there is to say, and the provider's words are only a risk.
  const words = code === "provider_rejected" ? scrub(explanation) : "";
  return `${SUMMARIES[code]}${facts && ` (${facts})`}${words ? `: ${words}` : "."}`;
}
