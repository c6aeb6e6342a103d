import type { Budget, BudgetLine, Spent } from "../contract/budget.ts";
import type { ControlEvent } from "../contract/control-event.ts";
import { PawlError } from "../contract/errors.ts";
import { BLANK_CONTEXT, FORMAT, type RunRecord, recordSchema } from "../contract/record.ts";

function corrupt(runId: string, what: string): PawlError {
  return new PawlError(
    "record_corrupt",
    `Run ${runId} can't be read: ${what}. Restore it from a backup; it is unchanged, and other runs are not affected.`,
  );
}

function parseJson(runId: string, text: string, what: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw corrupt(runId, `${what} is not JSON`);
  }
}

let schema: ReturnType<typeof recordSchema> | undefined;

export function readRecord(runId: string, text: string): RunRecord {
  const json = parseJson(runId, text, "its record");
  const found = (json as { format?: unknown } | null)?.format;
  if (typeof found === "number" && found > FORMAT) {
    throw new PawlError(
      "format_too_new",
      `Run ${runId} was stored in format ${found}, and this Pawl reads up to ${FORMAT}. Upgrade Pawl; the run is unchanged.`,
    );
  }
  const { data, error } = (schema ??= recordSchema()).safeParse(json);
  if (error) throw corrupt(runId, `${error.issues[0]?.path.join(".") || "its record"} is not valid`);
  if (data.context.run.id !== runId) throw corrupt(runId, "it holds another run's record");
  return { ...data, context: { ...BLANK_CONTEXT, ...data.context } };
}

type Fields = Record<string, unknown>;

// An entry of a run's log is a JSON list of one commit's events, under these short keys.

/** Stored only where they differ from the event before, in the same entry. `null` clears one. */
// biome-ignore format: a table.
const CARRIED = Object.entries({
  w: "workflow", wv: "workflowVersion", h: "harness", x: "correlationId", k: "kind", v: "version", n: "sequence",
  e: "transition", f: "from", t: "to", g: "trigger", o: "owner", r: "reason", at: "at",
  p: "policy", s: "stage", ro: "route", pr: "prompt", cx: "context", c: "candidate",
} satisfies Record<string, keyof ControlEvent>);

/** Stored wherever they are set. */
// biome-ignore format: a table.
const OCCASIONAL = Object.entries({
  ca: "cause", fp: "fingerprint", su: "supersedes", ch: "checks", a: "attempt", u: "usage", ap: "approvals",
  cl: "call", oc: "outcome", ev: "evidence",
} satisfies Record<string, keyof ControlEvent>);

/** What a carried field is, unless the entry says otherwise. */
function expected(field: string, runId: string, before: ControlEvent | undefined): unknown {
  if (!before) return field === "correlationId" ? runId : undefined;
  return field === "from"
    ? before.to
    : field === "sequence"
      ? before.sequence + 1
      : before[field as keyof ControlEvent];
}

/** Spending only grows, so the lines that changed say it all. */
function grownLines(before: Spent, after: Spent): Spent | undefined {
  if (before === after) return undefined;
  const grown: Spent = {};
  for (const line in after)
    if (after[line as BudgetLine] !== before[line as BudgetLine]) grown[line as BudgetLine] = after[line as BudgetLine];
  return grown;
}

export function packEvents(events: ControlEvent[]): string {
  const packed = events.map((event, index) => {
    const before = events[index - 1];
    const fields: Fields = {};
    for (const [key, field] of CARRIED)
      if (event[field] !== expected(field, event.runId, before)) fields[key] = event[field] ?? null;
    for (const [key, field] of OCCASIONAL) if (event[field] !== undefined) fields[key] = event[field];
    const { budget } = event;
    if (event.kind === "ignored") fields.i = event.id;
    if (budget.before !== before?.budget.after) fields.b = budget.before;
    fields.d = grownLines(budget.before, budget.after);
    fields.l = budget.limits;
    return fields;
  });
  return JSON.stringify(packed);
}

export function unpackEvents(runId: string, entry: string): ControlEvent[] {
  const packed = parseJson(runId, entry, "an entry of its log");
  if (!Array.isArray(packed)) throw corrupt(runId, "an entry of its log is not a list");
  let before: ControlEvent | undefined;
  return packed.map((fields: Fields) => {
    const read: Fields = { id: "", runId };
    for (const [key, field] of CARRIED) {
      const value = key in fields ? fields[key] : expected(field, runId, before);
      if (value !== null && value !== undefined) read[field] = value;
    }
    for (const [key, field] of OCCASIONAL) if (key in fields) read[field] = fields[key];
    const event = read as unknown as ControlEvent;
    const isIgnored = event.kind === "ignored";
    const spent = (fields.b ?? before?.budget.after) as Spent;
    event.id = (fields.i as string | undefined) ?? `${runId}:${event.sequence}`;
    event.priorVersion = isIgnored ? event.version : event.version - 1;
    event.budget = { before: spent, after: { ...spent, ...(fields.d as Spent) } };
    if (fields.l) event.budget.limits = fields.l as Budget;
    return (before = event);
  });
}
