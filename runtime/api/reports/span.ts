import { z } from "zod";
import { lazy } from "../../../base/lazy.ts";

/** A time is a `Date`, a day in UTC such as "2026-03-01", or an ISO time with its offset. */
export interface TimeSpan {
  /** From this time on. */
  since?: Date | string;
  /** Before this time. */
  until?: Date | string;
}

const NOT_A_TIME = 'must be a day, such as "2026-03-01", or a time with its offset, such as "2026-03-01T09:00:00Z".';

/** A time without an offset is refused, since it would mean another moment on each machine. */
export const timeTextSchema = lazy(() => z.union([z.iso.date(), z.iso.datetime({ offset: true })], NOT_A_TIME));

/** The fields of a `TimeSpan`, for a query's schema. They give milliseconds. */
export const spanShape = lazy(() => {
  const time = z.union([z.date(), timeTextSchema()], NOT_A_TIME).transform((given) => new Date(given).getTime());
  return { since: time.optional(), until: time.optional() };
});

/** Times that are the wrong way round would give an empty report, which reads as "nothing was spent". */
export function inOrder({ value, issues }: z.core.ParsePayload<{ since?: number; until?: number }>): void {
  const { since = -Infinity, until = Infinity } = value;
  if (until < since) issues.push({ code: "custom", path: ["until"], input: until, message: "is before `since`." });
}
