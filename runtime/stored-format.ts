import type { ControlEvent } from "../contract/control-event.ts";
import { PawlError } from "../contract/errors.ts";
import { FORMAT, type RunRecord, recordSchema } from "../contract/record.ts";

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

export function readRecord(runId: string, text: string): RunRecord {
  const json = parseJson(runId, text, "its record");
  const found = (json as { format?: unknown } | null)?.format;
  if (typeof found === "number" && found > FORMAT) {
    throw new PawlError(
      "format_too_new",
      `Run ${runId} was stored in format ${found}, and this Pawl reads up to ${FORMAT}. Upgrade Pawl; the run is unchanged.`,
    );
  }
  const { data, error } = recordSchema.safeParse(json);
  if (error) throw corrupt(runId, `${error.issues[0]?.path.join(".") || "its record"} is not valid`);
  if (data.context.run.id !== runId) throw corrupt(runId, "it holds another run's record");
  return data;
}

type Fields = Record<string, unknown>;

/** What can be told from the event before, and so isn't stored. */
function expectedAfter(before: Fields): Fields {
  const { id: _id, budget, ...same } = before as unknown as ControlEvent;
  const spent = budget?.after;
  const once = {
    checks: undefined,
    usage: undefined,
    evidence: undefined,
    approvals: undefined,
    call: undefined,
    attempt: undefined,
  };
  return { ...same, ...once, from: same.to, sequence: same.sequence + 1, spentBefore: spent, spentAfter: spent };
}

/** One entry of a run's log: a commit's events, each holding only the fields that differ from what was expected. */
export function packEvents(events: ControlEvent[]): string {
  let expected: Fields = {};
  const packed = events.map((event) => {
    const { id: _id, budget, ...rest } = event;
    const fields: Fields = { ...rest, spentBefore: budget.before, spentAfter: budget.after, limits: budget.limits };
    const changes: Fields = {};
    for (const key in fields) if (fields[key] !== expected[key]) changes[key] = fields[key] ?? null;
    for (const key in expected) if (!(key in fields) && expected[key] !== undefined) changes[key] = null;
    expected = expectedAfter(event as unknown as Fields);
    return changes;
  });
  return JSON.stringify(packed);
}

/** `position` is the entry's place in the log, which gives an ignored event an id of its own. */
export function unpackEvents(runId: string, entry: string, position: number): ControlEvent[] {
  const packed = parseJson(runId, entry, "an entry of its log");
  if (!Array.isArray(packed)) throw corrupt(runId, "an entry of its log is not a list");
  let expected: Fields = {};
  return packed.map((changes: Fields) => {
    const present = Object.entries({ ...expected, ...changes }).filter(
      ([, value]) => value !== null && value !== undefined,
    );
    const { spentBefore: before, spentAfter: after, limits, ...rest } = Object.fromEntries(present);
    const id = `${runId}:${String(rest.sequence)}${rest.kind === "ignored" ? `.${position}` : ""}`;
    const event = { id, ...rest, budget: limits ? { before, after, limits } : { before, after } };
    expected = expectedAfter(event);
    return event as unknown as ControlEvent;
  });
}
