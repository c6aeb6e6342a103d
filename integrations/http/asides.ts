import { type Detail, isAudited } from "./views.ts";

/** What a stream can carry beside a run's events and text. */
export const ASIDES = ["reasoning", "source", "progress"] as const;

export type Aside = (typeof ASIDES)[number];

/**
 * Progress and sources are a tool's output, and go where that does. Reasoning may quote the system prompt and any
 * result unredacted, so it goes where the model's messages do.
 */
export function asidesFor(detail: Detail): Aside[] {
  if (detail === "everything") return [...ASIDES];
  return isAudited(detail) ? ["source", "progress"] : [];
}
