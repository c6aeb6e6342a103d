import { z } from "zod";
import { type Awaitable, whenReady } from "../base/awaitable.ts";
import { lazy } from "../base/lazy.ts";
import type { LanguageModel } from "../base/model.ts";
import {
  anything,
  callable,
  type Fields,
  optionsOf,
  refuse,
  sectionOf,
  showing,
  validate,
  wholeNumber,
} from "../base/options.ts";
import { DISPOSITIONS, type Disposition, type Layer } from "../run/checks.ts";
import { durationSchema } from "../run/options.ts";
import type { Scope, Verdict } from "../run/scope.ts";
import { type Citation, checkCitations } from "./citations.ts";
import { codeSchema, modelSchema, required } from "./fields.ts";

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

export interface CitationOptions<T, S extends { input: unknown }> extends CheckOptions {
  from(candidate: T): Awaitable<readonly Citation[]>;
  /** The texts that may be cited, by id. */
  sources(input: S["input"], scope: S): Awaitable<Record<string, string>>;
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

export interface CheckBuilder<T, S extends { input: unknown } = Scope> {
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

const checkFields = lazy(
  (): Fields<CheckOptions> => ({
    onFail: z.enum(DISPOSITIONS, showing(`Use one of ${DISPOSITIONS.join(", ")}.`)).optional(),
    owner: anything(),
    version: anything(),
    timeoutMs: durationSchema(),
  }),
);

const checkOptionsSchema = lazy(() => sectionOf(checkFields()));

const citationsSchema = lazy(() =>
  optionsOf<CitationOptions<unknown, Scope>>({
    from: callable(),
    sources: callable(),
    atLeast: wholeNumber(0),
    code: anything(),
    ...checkFields(),
  }),
);

export const checkSchema = lazy(() =>
  optionsOf<Check>({
    code: codeSchema(),
    layer: anything(),
    test: callable().optional(),
    judge: z.object({ criteria: required("must say what has to hold."), model: modelSchema() }).optional(),
    ...checkFields(),
  })
    .refine(({ test, judge }) => test ?? judge, "needs a function.")
    .refine(
      ({ judge, onFail }) => !judge || onFail !== "reject",
      "is a judge, and can't reject: a model's opinion is never hard. Use \"review\".",
    ),
);

function inLayer(layer: Layer, onFail?: Disposition): Builder<unknown, Scope> {
  return (code, test, options) => {
    validate(checkOptionsSchema(), options, `Check "${code}" is not valid.`);
    return { ...options, code, layer, test, onFail: options?.onFail ?? onFail };
  };
}

export const checkBuilder: CheckBuilder<unknown> = {
  referential: inLayer("referential"),
  constraint: inLayer("constraint"),
  policy: inLayer("admissibility", "reject"),
  completion: inLayer("completion"),
  citations(given, ...surplus: unknown[]) {
    validate(citationsSchema(), given, "check.citations is not valid.");
    const { from, sources, code = "citation_unsupported", atLeast = 1, ...options } = given;
    if (surplus.length > 0) refuse("check.citations takes one object. Put `onFail` and the rest beside `from`.");
    return inLayer("referential")(
      code,
      (candidate, scope) =>
        whenReady(from(candidate), (citations) =>
          whenReady(sources(scope.input, scope), (texts) => checkCitations(citations, texts, atLeast)),
        ),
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
