/** In the order in which they run. */
export const LAYERS = ["invocation", "structural", "referential", "constraint", "admissibility", "completion"] as const;
export type Layer = (typeof LAYERS)[number];

export const DISPOSITIONS = [
  "repair",
  "regenerate",
  "reprepare",
  "replan",
  "reroute",
  "clarify",
  "review",
  "degrade",
  "transfer",
  "reject",
] as const;
export type Disposition = (typeof DISPOSITIONS)[number];

export interface CheckResult {
  code: string;
  layer: Layer;
  /** "errored": it threw, hung, or answered neither yes nor no. That is not a pass. */
  status: "passed" | "failed" | "errored";
  onFail: Disposition;
  owner?: string;
  version?: string | number;
}

export type Severity = "hard" | "transfer" | "soft" | "review";

export function severityOf(onFail: Disposition): Severity {
  if (onFail === "reject") return "hard";
  return onFail === "transfer" || onFail === "review" ? onFail : "soft";
}

const GRAVEST_FIRST: Severity[] = ["hard", "transfer", "soft", "review"];

/** The failures of the gravest kind present, in layer order. They alone decide what happens next. */
export function decisiveFailures<R extends CheckResult>(results: readonly R[]): R[] {
  const failures = results.filter((result) => result.status !== "passed");
  const gravest = GRAVEST_FIRST.find((severity) => failures.some(({ onFail }) => severityOf(onFail) === severity));
  return failures.filter(({ onFail }) => severityOf(onFail) === gravest);
}

/** A binding check follows the run into its fallback. */
export function isBinding({ layer, onFail }: Pick<CheckResult, "layer" | "onFail">): boolean {
  return severityOf(onFail) !== "soft" || layer === "admissibility";
}
