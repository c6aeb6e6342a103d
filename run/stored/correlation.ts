import { shortHash } from "../../base/digest.ts";

/** What an index holds in place of a correlation id, which may be personal data. It is part of the stored format. */
export function correlationOf(correlationId: string): string {
  return shortHash(`correlation ${JSON.stringify(correlationId)}`);
}

/** Every stored record that has a correlation id contains this, so a store can pass over the others unparsed. */
export const CORRELATION_MARK = '"correlationId"';

/** The correlation id in a stored record of any format. One that can't be read has none. */
export function correlationIdIn(record: string): string | undefined {
  if (!record.includes(CORRELATION_MARK)) return undefined;
  try {
    const id: unknown = JSON.parse(record).context.run.correlationId;
    return typeof id === "string" ? id : undefined;
  } catch {
    return undefined;
  }
}
