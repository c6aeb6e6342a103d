import type { Awaitable } from "../base/awaitable.ts";
import type { ToolCall } from "../run/result.ts";
import type {
  CallOf,
  InputOf,
  IsOpen,
  ListedName,
  MayTake,
  Named,
  SpeltOut,
  Tools,
  Unlisted,
} from "../tools/inference.ts";

// How the compiler checks the tools that a workflow names. Nothing here exists at run time. What is only known to be
// a `string`, as in a plan that a model wrote, is left to the pipeline.

/** A call that a calls stage lists. Its `args` are what the tool's schema takes. */
export type PlannedCall<Given = Tools> =
  IsOpen<Given> extends true ? { tool: string; args: unknown } : ListedCall<Given>;

type ListedCall<Given> = SpeltOut<
  { [Name in ListedName<Given>]: { tool: Name; args: InputOf<Named<Given, Name>> } }[ListedName<Given>]
>;

/** Those of `Call` that are not known to be wrong. */
type Plausible<Call, Given> = Call extends { tool: infer Name; args: infer Args }
  ? [IsKnown<Name, Given>, true] extends [true, MayRun<Name, Args, Given>]
    ? Call
    : never
  : never;

/** One answer for each tool that `Name` may be. */
type MayRun<Name, Args, Given> = string extends Name
  ? true
  : Name extends ListedName<Given>
    ? MayTake<Named<Given, Name>, Args>
    : true;

type IsKnown<Name, Given> = string extends Name ? true : [Name] extends [keyof Given] ? true : IsOpen<Given>;

/** A tool's name, given the one that is written. */
export type CheckedName<Name, Given> = IsKnown<Name, Given> extends true ? Name | ListedName<Given> : ListedName<Given>;

type CallIn<List> = Awaited<List> extends readonly (infer Call)[] ? Call : unknown;

/**
 * `List`, unless one of its calls is known to be wrong. The first member doesn't depend on it, and so keeps the
 * compiler from widening a name that is written inside a `map` to `string`.
 */
export type CheckedCalls<List, Given> =
  | Awaitable<readonly ListedCall<Given>[]>
  | ([CallIn<List>] extends [Plausible<CallIn<List>, Given>]
      ? List
      : readonly (ListedCall<Given> | Plausible<CallIn<List>, Given>)[]);

/**
 * The tools that a workflow's functions may name. `Keys` are the options that it sets, and `Risked` the names in its
 * `risks`, which tell of tools that were spread into `tools` from a `Record`.
 */
export type Offered<Declared, Keys, Risked> = "dynamicTools" extends Keys
  ? Declared & Unlisted
  : [Risked | NamesInAny<Declared>] extends [keyof Declared]
    ? Declared
    : Declared & Unlisted;

type NamesInAny<Union> = Union extends unknown ? keyof Union : never;

/** The calls that a run may make: none, if the workflow has no tools. */
export type PossibleCalls<Given, Keys> = [Extract<Keys, "tools" | "dynamicTools">] extends [never]
  ? never
  : CallOf<Given>;

/** Any call, where there is nothing to narrow: with no tools at all, or with some whose names are not known. */
export type OrAnyCall<Call> = [Call] extends [never] ? ToolCall : ToolCall extends Call ? ToolCall : Call;
