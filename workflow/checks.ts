import type { Disposition, Layer } from "../contract/checks.ts";
import type { LanguageModel } from "../contract/model.ts";
import { unknownKey } from "../contract/options.ts";
import type { Scope, Verdict } from "../contract/scope.ts";
import { type Citation, checkCitations } from "./citations.ts";
import { insist } from "./mistakes.ts";

export interface CheckOptions {
  onFail?: Disposition;
  /** Who answers for the rule. With `onFail: "transfer"`, the case goes to them. */
  owner?: string;
  /** Change it to invalidate open approvals. */
  version?: string | number;
  timeoutMs?: number;
}

export interface JudgeOptions<T, S> extends Omit<CheckOptions, "onFail" | "timeoutMs"> {
  /** What must hold of the candidate, in words. */
  criteria: string;
  /** What the judge is shown. Default: the input and the candidate. */
  show?(candidate: T, scope: S): unknown;
  model?: LanguageModel;
  /** A model's opinion is never a hard check. */
  onFail?: Exclude<Disposition, "reject">;
}

export interface CitationOptions<T, S extends Scope> extends CheckOptions {
  from(candidate: T): readonly Citation[];
  /** The texts that may be cited, by id. */
  sources(input: S["input"], scope: S): Record<string, string>;
  /** Default 1. */
  atLeast?: number;
  /** Default "citation_unsupported". */
  code?: string;
}

export interface Check extends CheckOptions {
  code: string;
  layer: Layer;
  /** Left out: `repair`, or `degrade` in a calls stage, where there is nothing to repair. */
  onFail?: Disposition;
  test?(candidate: unknown, scope: Scope): Verdict;
  judge?: JudgeOptions<unknown, Scope>;
}

type Builder<T, S> = (code: string, test: (candidate: T, scope: S) => Verdict, options?: CheckOptions) => Check;

export interface CheckBuilder<T, S extends Scope = Scope> {
  /** Ids and references resolve to what was supplied. */
  referential: Builder<T, S>;
  /** The task's own rules hold. */
  constraint: Builder<T, S>;
  /** The candidate is allowed. It rejects unless told otherwise, and no fallback or waiver gets round it. */
  policy: Builder<T, S>;
  /** The evidence needed to finish is there. */
  completion: Builder<T, S>;
  /** Each citation names a source, and each quote stands in it. */
  citations(options: CitationOptions<T, S>): Check;
  /** Asks a model, once every other check allows it. The call is counted like any other. */
  judge(code: string, options: JudgeOptions<T, S>): Check;
  /** Every candidate goes to a reviewer. */
  review(code?: string, options?: Omit<CheckOptions, "onFail">): Check;
}

const CHECK_OPTIONS = ["onFail", "owner", "version", "timeoutMs"];

function inLayer(layer: Layer, onFail?: Disposition): Builder<unknown, Scope> {
  return (code, test, options) => {
    insist(unknownKey(`Check "${code}"`, options, CHECK_OPTIONS));
    return { ...options, code, layer, test, onFail: options?.onFail ?? onFail };
  };
}

export const checkBuilder: CheckBuilder<unknown> = {
  referential: inLayer("referential"),
  constraint: inLayer("constraint"),
  policy: inLayer("admissibility", "reject"),
  completion: inLayer("completion"),
  citations(given, ...surplus: unknown[]) {
    insist(unknownKey("check.citations", given, ["from", "sources", "atLeast", "code", ...CHECK_OPTIONS]));
    const { from, sources, code = "citation_unsupported", atLeast = 1, ...options } = given;
    if (surplus.length > 0) insist("check.citations takes one object. Put `onFail` and the rest beside `from`.");
    if (typeof from !== "function" || typeof sources !== "function")
      insist("check.citations needs the functions `from` and `sources`.");
    if (!Number.isSafeInteger(atLeast) || atLeast < 0) insist("`atLeast` must be a whole number, zero or more.");
    return inLayer("referential")(
      code,
      (candidate, scope) => checkCitations(from(candidate), sources(scope.input, scope), atLeast),
      options,
    );
  },
  judge: (code, { criteria, show, model, ...options }) => ({
    ...options,
    code,
    layer: "completion",
    judge: { criteria, show, model },
  }),
  review: (code = "review_required", options) =>
    inLayer("admissibility", "review")(code, () => "This needs a review.", options),
};
