import { toJson } from "../base/json.ts";
import type { Ancestor } from "../run/result.ts";
import type { Caller } from "../run/scope.ts";
import { block } from "./output.ts";

export {
  type CostUnit,
  clipped,
  costText,
  duration,
  figure,
  plural,
  tokensText,
  usageText,
} from "../visualizer/figures.ts";

export const moment = (iso: string): string => `${iso.slice(0, 10)} ${iso.slice(11, 19)} UTC`;

export const inline = (value: unknown): string => JSON.stringify(toJson(value));

/** Says what is absent too, since a thread without a tenant is another thread than one with. */
export function ownerText({ tenant, actor }: Caller): string {
  const named = (kind: string, id?: string): string => (id === undefined ? `no ${kind}` : `${kind} ${inline(id)}`);
  return `${named("tenant", tenant)} and ${named("actor", actor)}`;
}

export const ancestorText = ({ workflow, runId, callId }: Ancestor): string => `${workflow} ${runId}, call ${callId}`;

const LINE_WIDTH = 96;

/** JSON that breaks only the lists and objects that are too long for one line. */
function folded(value: unknown, indent: string, label = "", comma = ""): string[] {
  const flat = `${indent}${label}${JSON.stringify(value, null, 1).replace(/\n */g, " ")}${comma}`;
  if (flat.length <= LINE_WIDTH || typeof value !== "object" || value === null) return [flat];
  const isList = Array.isArray(value);
  const members = Object.entries(value).flatMap(([key, member], at, all) =>
    folded(member, `${indent}  `, isList ? "" : `${JSON.stringify(key)}: `, at < all.length - 1 ? "," : ""),
  );
  return [`${indent}${label}${isList ? "[" : "{"}`, ...members, `${indent}${isList ? "]" : "}"}${comma}`];
}

/** A value in full: text as it is, and anything else as JSON. */
export function valueLines(value: unknown, indent = "  "): string[] {
  return typeof value === "string" ? block(value, indent) : folded(toJson(value), indent);
}
