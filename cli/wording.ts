import { toJson } from "../contract/json.ts";
import type { Usage } from "../contract/result.ts";
import { block } from "./output.ts";

export const figure = (amount: number): string => amount.toLocaleString("en-US");

export const plural = (amount: number, noun: string): string => `${figure(amount)} ${noun}${amount === 1 ? "" : "s"}`;

const UNITS = [
  ["d", 86_400_000],
  ["h", 3_600_000],
  ["min", 60_000],
  ["s", 1_000],
] as const;

export function duration(spanMs: number): string {
  const [unit, unitMs] = UNITS.find(([, size]) => spanMs >= size) ?? ["ms", 1];
  return `${Number((spanMs / unitMs).toFixed(1))} ${unit}`;
}

export const moment = (iso: string): string => `${iso.slice(0, 10)} ${iso.slice(11, 19)} UTC`;

export function clipped(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most - 1).replace(/[\ud800-\udbff]$/, "")}…` : text;
}

export const inline = (value: unknown): string => JSON.stringify(toJson(value));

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

export function usageText({
  modelCalls,
  toolCalls,
  inputTokens,
  outputTokens,
  estimated,
  cost,
  activeMs,
}: Usage): string {
  const tokens = `${estimated ? "about " : ""}${figure(inputTokens)} tokens in, ${figure(outputTokens)} out`;
  return [
    plural(modelCalls, "model call"),
    toolCalls > 0 && plural(toolCalls, "tool call"),
    modelCalls > 0 && tokens,
    cost > 0 && plural(cost, "credit"),
    duration(activeMs),
  ]
    .filter(Boolean)
    .join(" · ");
}
