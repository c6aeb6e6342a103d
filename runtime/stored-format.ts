import { PawlError } from "../contract/errors.ts";
import { lazy } from "../contract/lazy.ts";
import { BLANK_CONTEXT, FORMAT, type RunRecord, recordSchema } from "../contract/record.ts";

export function corrupt(runId: string, what: string): PawlError {
  return new PawlError(
    "record_corrupt",
    `Run ${runId} can't be read: ${what}. Restore it from a backup; it is unchanged, and other runs are not affected.`,
  );
}

export function parseJson(runId: string, text: string, what: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw corrupt(runId, `${what} is not JSON`);
  }
}

const schema = lazy(recordSchema);

export function readRecord(runId: string, text: string): RunRecord {
  const json = parseJson(runId, text, "its record");
  const found = (json as { format?: unknown } | null)?.format;
  if (typeof found === "number" && found > FORMAT) {
    throw new PawlError(
      "format_too_new",
      `Run ${runId} was stored in format ${found}, and this Pawl reads up to ${FORMAT}. Upgrade Pawl; the run is unchanged.`,
    );
  }
  const { data, error } = schema().safeParse(json);
  if (error) throw corrupt(runId, `${error.issues[0]?.path.join(".") || "its record"} is not valid`);
  if (data.context.run.id !== runId) throw corrupt(runId, "it holds another run's record");
  return { ...data, context: { ...BLANK_CONTEXT, ...data.context } };
}
