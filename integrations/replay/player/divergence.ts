import { changesBetween } from "../../../base/changes.ts";
import { asSize, type Json, toJson, withoutGaps } from "../../../base/json.ts";
import type { ReplayDifference } from "../report.ts";

export type Contrast = Pick<ReplayDifference, "path" | "before" | "after">;

/** Stops a replay, at something that the recording can't supply. */
export class Divergence extends Error {
  readonly kind: ReplayDifference["kind"];
  readonly contrast: Contrast | undefined;

  constructor(kind: Divergence["kind"], message: string, contrast?: Contrast) {
    super(message);
    this.kind = kind;
    this.contrast = contrast;
  }
}

/** The first part in which two values differ, if they do. */
export function contrastOf(before: unknown, after: unknown): Contrast | undefined {
  const [change] = changesBetween(toJson(before), toJson(after));
  if (!change) return undefined;
  // Bytes are compared in full, and shown by their size.
  const at = (value: unknown): Json | undefined =>
    (change.path ? change.path.split(".") : []).reduce<Json | undefined>(
      (holder, key) => (holder as Record<string, Json> | null | undefined)?.[key],
      toJson(value, asSize),
    );
  return withoutGaps({
    path: change.path,
    before: at(before) ?? (change.from as Json),
    after: at(after) ?? (change.to as Json),
  });
}
