import type { Awaitable } from "./awaitable.ts";

// How the compiler checks a value that is about to meet a schema. Nothing here exists at run time.
//
// The rule is to refuse what is known to be wrong, and to leave the rest to the schema. A variable holds `string`
// where an enum is due, a cache gives `unknown`, and a match may have found nothing.

type Primitive = string | number | boolean | bigint;
type Opaque =
  Date | RegExp | URL | ArrayBuffer | ArrayBufferView | ReadonlyMap<unknown, unknown> | ReadonlySet<unknown>;

/** Whether a schema that takes `Wanted` may accept a `Given`. */
export type MayFit<Given, Wanted> = unknown extends Given
  ? true
  : [Given] extends [Wanted]
    ? true
    : [NonNullable<Given>] extends [never]
      ? false
      : All<FitsSome<NonNullable<Given>, Wanted>>;

type All<Answers> = false extends Answers ? false : true;

/** One answer for each member of `Given`. */
type FitsSome<Given, Wanted> = Given extends unknown ? (true extends FitsOne<Given, Wanted> ? true : false) : never;

/** One answer for each member of `Wanted`. */
type FitsOne<Given, Wanted> = Given extends Wanted
  ? true
  : Wanted extends Primitive | Opaque | null | undefined
    ? IsVaguer<Given, Wanted>
    : Wanted extends readonly unknown[]
      ? ItemsFit<Given, Wanted[number]>
      : FieldsFit<Given, Wanted>;

type IsVaguer<Given, Wanted> = Given extends Primitive ? (Wanted extends Given ? true : false) : false;

type ItemsFit<Given, Item> = Given extends readonly unknown[] ? MayFit<Given[number], Item> : false;

type FieldsFit<Given, Wanted> = Given extends Primitive | readonly unknown[]
  ? false
  : string extends keyof Given
    ? true
    : All<{ [Key in keyof Wanted]-?: FieldFits<Given, Wanted, Key> }[keyof Wanted]>;

type FieldFits<Given, Wanted, Key extends keyof Wanted> = string extends Key
  ? MayFit<Given[keyof Given], Wanted[Key]>
  : Key extends keyof Given
    ? MayFit<Given[Key], Wanted[Key]>
    : undefined extends Wanted[Key]
      ? true
      : false;

/** What a function returns, if that may fit. `Wanted` stands apart, so that it serves generic code too. */
export type Fitting<Returned, Wanted> =
  Awaitable<Wanted> | (MayFit<Awaited<Returned>, Wanted> extends true ? Returned : never);

/** As the bound of a `const` parameter, it keeps literals exact without making arrays readonly. */
export type Anything = NonNullable<unknown> | null | undefined | void | Anything[] | { [key: string]: Anything };
