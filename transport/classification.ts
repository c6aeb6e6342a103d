import type { ModelFailure, ModelFailureCode } from "../contract/model.ts";
import { dig, type SpecUsage } from "./model-spec.ts";
import { usageIn } from "./raw-signs.ts";

export interface Classified {
  failure: ModelFailure;
  /** The model may have worked on the request, so the provider may bill it. */
  billable: boolean;
  usage: SpecUsage | undefined;
}

interface Circumstances {
  nowMs: number;
  /** How far a streamed reply had got. */
  stream: "none" | "open" | "flowing";
  scrub: (explanation: string) => string;
}

/** What the adapters' errors, their causes and the providers' bodies have to say, in one shape. */
interface Evidence {
  status: number | undefined;
  headers: Record<string, string | undefined>;
  /** Machine-readable names: the provider's codes and types, the system's error codes, the errors' classes. */
  labels: string[];
  explanation: string;
  body: unknown;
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
const TOO_LARGE = /exceed_context_size_error|context_length_exceeded|request_too_large/;
const TOO_LARGE_WORDS =
  /maximum context length|(?:prompt|input) is too long|request too large|exceeds the (?:context window|maximum number of tokens)/i;
const FILTERED = /content_filter|content_policy_violation/;
const MODEL_DEFECT = /tool_use_failed|json_validate_failed|output_parse_failed|schema_enforcement_failed/;
const UNAUTHORIZED = /AI_LoadAPIKeyError|authentication_error|permission_error|invalid_api_key|API_KEY_INVALID/;
const NEVER_SENT = /ECONNREFUSED|ENOTFOUND|EAI_AGAIN|E(?:HOST|NET)UNREACH|UND_ERR_CONNECT_TIMEOUT|CERT/;
const TIMED_OUT = /TimeoutError|ETIMEDOUT|UND_ERR_(?:HEADERS|BODY)_TIMEOUT/;
const CONNECTION_LOST = /ECONNRESET|ECONNABORTED|EPIPE|UND_ERR_|AI_APICallError|AI_EmptyResponseBodyError/;
const OVERLOADED = /overloaded|server_error|\bapi_error/;

/** The adapters' own `isRetryable` is no guide: it is true for an empty account. */
export function classify(error: unknown, circumstances: Circumstances): Classified {
  const evidence = gather(error);
  const code = codeOf(evidence, circumstances.stream);
  const failure: ModelFailure = { code, message: describe(code, evidence, circumstances) };
  const retryAfterMs = retryAfterOf(evidence.headers, circumstances.nowMs);
  if (retryAfterMs !== undefined) failure.retryAfterMs = retryAfterMs;
  return {
    failure,
    billable: circumstances.stream === "flowing" || isBillable(code, evidence),
    usage: usageIn(evidence.body),
  };
}

function codeOf(
  { status = 0, headers, labels, explanation, body }: Evidence,
  stream: Circumstances["stream"],
): ErrorCode {
  const named = labels.join(" ");
  if (status === 402 || QUOTA.test(named) || QUOTA_WORDS.test(explanation)) return "quota_exhausted";
  if (status === 413 || TOO_LARGE.test(named) || TOO_LARGE_WORDS.test(explanation)) return "request_too_large";
  if (FILTERED.test(named)) return "model_refused";
  if (MODEL_DEFECT.test(named))
    return /did not call a tool/i.test(explanation) ? "tool_choice_ignored" : "reply_malformed";
  if (status === 401 || status === 403 || UNAUTHORIZED.test(named)) return "provider_unauthorized";
  if (status >= 400 && headers["x-should-retry"] === "false") return "provider_rejected";
  if (stream === "flowing") return "reply_interrupted";
  if (status === 429 || named.includes("rate_limit")) return "rate_limited";
  if (status === 408 || TIMED_OUT.test(named)) return "model_timeout";
  if (status === 409 || status >= 500 || headers["x-should-retry"] === "true") return "provider_unavailable";
  if (status >= 300 || named.includes("invalid_request_error")) return "provider_rejected";
  // The provider answered, but its package could not read the answer.
  if (dig(body, "choices", 0, "message")) return "reply_malformed";
  if (OVERLOADED.test(named)) return "provider_unavailable";
  if (stream === "open") return "reply_interrupted";
  const isNetwork = NEVER_SENT.test(named) || CONNECTION_LOST.test(named) || explanation === "fetch failed";
  return isNetwork ? "provider_unavailable" : "provider_rejected";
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

function gather(error: unknown): Evidence {
  const body = parseBody(dig(error, "responseBody")) ?? dig(error, "data") ?? error;
  const root = Array.isArray(body) ? body[0] : body;
  const detail = dig(root, "error") ?? dig(root, "response", "error") ?? root;
  const labels = [
    dig(detail, "details", "error_code"),
    dig(detail, "details", 0, "reason"),
    ...["code", "type", "status"].map((field) => dig(detail, field)),
  ];
  for (let cause = error, depth = 0; cause && depth < 5; cause = dig(cause, "cause"), depth++) {
    labels.push(dig(cause, "code"), dig(cause, "name"));
  }
  const httpStatus = dig(error, "statusCode");
  // Gateways answer 200, and put the real status in the body.
  const status = [httpStatus, dig(detail, "code")].map(Number).find((code) => code >= 300 && code < 600) ?? httpStatus;
  const explanation = [detail, dig(detail, "message"), dig(detail, "detail"), dig(error, "message")].find(isText) ?? "";
  return {
    status: typeof status === "number" ? status : undefined,
    headers: (dig(error, "responseHeaders") ?? {}) as Evidence["headers"],
    body,
    labels: labels.filter(isText),
    explanation: explanation.slice(0, 2_000),
  };
}

function isText(value: unknown): value is string {
  return typeof value === "string" && value !== "";
}

function parseBody(body: unknown): unknown {
  try {
    return isText(body) ? JSON.parse(body) : undefined;
  } catch {
    return undefined;
  }
}

function retryAfterOf(headers: Evidence["headers"], nowMs: number): number | undefined {
  const { "retry-after-ms": milliseconds, "retry-after": secondsOrDate = "" } = headers;
  const fromDateMs = /[a-z]/i.test(secondsOrDate) ? Math.max(0, Date.parse(secondsOrDate) - nowMs) : Number.NaN;
  const delayMs = [Number(milliseconds || Number.NaN), Number(secondsOrDate || Number.NaN) * 1000, fromDateMs].find(
    (ms) => Number.isFinite(ms) && ms >= 0,
  );
  return delayMs === undefined ? undefined : Math.ceil(delayMs);
}
