import { dig } from "../../base/json.ts";

/** What the adapters' errors, their causes and the providers' bodies have to say, in one shape. */
export interface Evidence {
  status: number | undefined;
  /** By lower-case name. */
  headers: Record<string, string | undefined>;
  /** Machine-readable names: the provider's codes and types, the system's error codes, the errors' classes. */
  labels: string[];
  explanation: string;
  /** The explanation, and that of the provider behind a gateway. */
  words: string;
  body: unknown;
  /** The body's own account of an error. */
  detail: unknown;
  /** The body as it came, if all of it did. */
  bodyText: string | undefined;
}

const MOST_CAUSES = 5;
const MOST_CHARACTERS = 4_000;

/** Gateways and middleware wrap the error that has the response. */
function chainOf(error: unknown): unknown[] {
  const chain: unknown[] = [];
  for (let link = error; link && chain.length < MOST_CAUSES; link = dig(link, "cause") ?? dig(link, "lastError"))
    chain.push(link);
  return chain;
}

export function gather(error: unknown): Evidence {
  const chain = chainOf(error);
  const first = (field: string): unknown => chain.map((link) => dig(link, field)).find(Boolean);
  const bodyText = [first("responseBody")].find(isText);
  // A chunk that a package's schema refused is the `value` of its error.
  const body = parseBody(bodyText) ?? first("data") ?? dig(error, "value") ?? error;
  const root = Array.isArray(body) ? body[0] : body;
  const detail = dig(root, "error") ?? dig(root, "response", "error") ?? root;
  const labels = [
    dig(detail, "details", "error_code"),
    dig(detail, "details", 0, "reason"),
    ...["code", "type", "status"].map((field) => dig(detail, field)),
    ...chain.flatMap((link) => [dig(link, "code"), dig(link, "name")]),
  ];
  const httpStatus = first("statusCode");
  // Gateways answer 200, and put the real status in the body.
  const status = [httpStatus, dig(detail, "code")].map(Number).find((code) => code >= 300 && code < 600) ?? httpStatus;
  const explanation = [detail, dig(detail, "message"), dig(detail, "detail"), dig(error, "message")].find(isText) ?? "";
  const plainBody = body === error && Number(status) >= 400 ? bodyText : undefined;
  const words = [explanation, dig(detail, "metadata", "raw"), plainBody].filter(isText);
  return {
    status: typeof status === "number" ? status : undefined,
    headers: headersIn([dig(detail, "metadata", "headers"), first("headers"), first("responseHeaders")]),
    body,
    detail,
    bodyText,
    labels: labels.filter(isText),
    explanation: explanation.slice(0, MOST_CHARACTERS),
    words: words.map((text) => text.slice(0, MOST_CHARACTERS)).join("\n"),
  };
}

/** Later sources win. */
function headersIn(sources: unknown[]): Evidence["headers"] {
  const entries = sources.flatMap((source): [string, unknown][] =>
    source instanceof Headers ? [...source] : Object.entries(source ?? {}),
  );
  return Object.fromEntries(entries.map(([name, value]) => [name.toLowerCase(), String(value)]));
}

function isText(value: unknown): value is string {
  return typeof value === "string" && value !== "";
}

function parseBody(body: string | undefined): unknown {
  try {
    return body === undefined ? undefined : JSON.parse(body);
  } catch {
    return undefined;
  }
}

/** The entries of `error.details`, in which Google's APIs state a wait or a quota. */
export function detailsIn({ detail }: Evidence): unknown[] {
  const details = dig(detail, "details");
  return Array.isArray(details) ? details : [];
}
