import { dig } from "../../base/json.ts";
import { detailsIn, type Evidence } from "./evidence.ts";

// How long a provider asks to be left alone. Each reader gives NaN where nothing is stated.

const DURATION = /(\d{1,9}(?:\.\d{1,12})?) ?(ms|millisec|h|m|s)/gi;
const UNIT_MS: Record<string, number> = { ms: 1, millisec: 1, s: 1_000, m: 60_000, h: 3_600_000 };
const WAIT_IN_WORDS =
  /(?:try again|retry) (?:in|after) ((?:[\d.]{1,22} ?(?:ms|milliseconds?|h|hours?|m|minutes?|s|sec|seconds?)(?![a-z]) ?){1,3})/i;
const DAILY = /per[ _-]?day|\bdaily\b|\b[RT]PD\b/i;

/** "26s", "1m26.4s" or "20 seconds". */
function durationMs(text: unknown): number {
  const parts = typeof text === "string" ? [...text.matchAll(DURATION)] : [];
  if (parts.length === 0) return Number.NaN;
  return parts.reduce((sum, [, count, unit = ""]) => sum + Number(count) * (UNIT_MS[unit.toLowerCase()] ?? 0), 0);
}

function numberIn(value: unknown): number {
  return typeof value === "number" || (typeof value === "string" && value !== "") ? Number(value) : Number.NaN;
}

/** Seconds to wait, a duration, or the moment at which to come back. */
function untilMs(value: string | undefined, nowMs: number): number {
  if (value === undefined) return Number.NaN;
  if (/^[\d.]+[hms][\d.hms]*$/.test(value)) return durationMs(value);
  if (/[a-z]/i.test(value)) return Math.max(0, Date.parse(value) - nowMs);
  const count = numberIn(value);
  // No wait lasts for decades, so these count from 1970, in milliseconds or in seconds.
  if (count > 1e12) return Math.max(0, count - nowMs);
  return count > 1e9 ? Math.max(0, count * 1_000 - nowMs) : count * 1_000;
}

function retryInfoMs(evidence: Evidence): number {
  const delay = detailsIn(evidence)
    .map((entry) => dig(entry, "retryDelay"))
    .find(Boolean);
  if (typeof delay === "object") return numberIn(dig(delay, "seconds")) * 1_000;
  // A gateway passes Google's body on as text.
  return durationMs(delay ?? /"retryDelay": ?"([\d.]{1,22}s)"/.exec(evidence.words)?.[1]);
}

/** Every limit has a header for its reset, but only one that is used up is worth the wait. */
function resetMs({ headers }: Evidence, nowMs: number): number {
  const waits = Object.keys(headers)
    .filter((name) => /ratelimit.*remaining/.test(name) && headers[name] === "0")
    .map((name) => untilMs(headers[name.replace("remaining", "reset")], nowMs))
    .filter(Number.isFinite);
  return waits.length > 0 ? Math.max(...waits) : Number.NaN;
}

export function statedWaitMs(evidence: Evidence, nowMs: number): number | undefined {
  const { headers, detail, words, status } = evidence;
  const waitMs = [
    numberIn(headers["retry-after-ms"] ?? headers["x-ms-retry-after-ms"]),
    untilMs(headers["retry-after"], nowMs),
    retryInfoMs(evidence),
    numberIn(dig(detail, "retry_after") ?? dig(detail, "metadata", "retry_after_seconds")) * 1_000,
    durationMs(WAIT_IN_WORDS.exec(words)?.[1]),
    status === 429 ? resetMs(evidence, nowMs) : Number.NaN,
  ].find((ms) => Number.isFinite(ms) && ms >= 0);
  return waitMs === undefined ? undefined : Math.ceil(waitMs);
}

/** Gemini states a wait of some seconds for a daily quota too, and names the day only in the quota's id. */
export function isDailyLimit(evidence: Evidence): boolean {
  const violations = detailsIn(evidence).flatMap((entry) => dig(entry, "violations") ?? []);
  const quotas = violations.map((violation) => dig(violation, "quotaId"));
  return [evidence.words, ...quotas].some((text) => typeof text === "string" && DAILY.test(text));
}
