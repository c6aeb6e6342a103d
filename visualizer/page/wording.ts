import type { ControlEvent } from "../../run/control-event.ts";
import { ADVANCES } from "../../run/reasons.ts";
import { isTerminal, isWaiting } from "../../run/states.ts";
import { duration } from "../figures.ts";

export { figure, plural } from "../figures.ts";

export const between = (from: string, to: string): string => duration(Date.parse(to) - Date.parse(from));

const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const moment = (iso: string): string => moments.format(new Date(iso));

export const ownerText = ({ tenant, actor }: { tenant?: string; actor?: string }): string =>
  [tenant && `tenant ${tenant}`, actor && `actor ${actor}`].filter(Boolean).join(" · ");

const CALL_TONES = {
  running: "running",
  pending: "waiting",
  succeeded: "accepted",
  unknown: "degraded",
  failed: "failed",
  denied: "rejected",
};

export function toneOf({ kind, to, reason, call }: ControlEvent): string {
  if (kind === "ignored") return "cancelled";
  if (call) return CALL_TONES[call.status];
  if (isTerminal(to)) return to;
  if (isWaiting(to)) return "waiting";
  return Object.hasOwn(ADVANCES, reason) ? "running" : "degraded";
}
