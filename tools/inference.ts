import type { MayFit } from "../base/fitting.ts";
import type { ToolCall } from "../run/result.ts";
import type { AnyTool, DynamicTool } from "./tool.ts";

// What the compiler can tell of a workflow's calls from its `tools`. Nothing here exists at run time.

/** Tools by name. As it stands, it says that any name may be among them. */
export type Tools = Record<string, AnyTool>;

/**
 * Marks tools whose names are known only at run time. Spreading a `Record` into an object with other tools loses
 * its index signature, but keeps this field. It is never set.
 */
export interface Unlisted {
  "~unlisted"?: DynamicTool;
}

/** Whether there may be tools besides those that the type lists. */
export type IsOpen<Given> = string extends keyof Given ? true : keyof Unlisted extends keyof Given ? true : false;

/** The same union, which an error then shows by its members and not by the name of its type. */
export type SpeltOut<Union> = Union extends unknown ? Union : never;

type WithoutUnlisted<Given> = {
  [Name in keyof Given as string extends Name ? never : Exclude<Name, keyof Unlisted>]: true;
};

/** The names that the type lists. */
export type ListedName<Given> = SpeltOut<keyof WithoutUnlisted<Given> & string>;

/** A tool that is there only sometimes counts as one that is there. */
export type Named<Given, Name> = NonNullable<Given[Name & keyof Given]>;

/** The SDK's types are `any` where nothing was inferred. */
type NotAny<T> = 0 extends 1 & T ? unknown : T;

type Member<Source, Key extends string> = Key extends keyof Source ? NonNullable<Source[Key]> : never;

type FirstParameter<Run> = [Run] extends [never]
  ? unknown
  : Run extends (args: infer Args, ...rest: never[]) => unknown
    ? NotAny<Args>
    : unknown;

type Returned<Run> = [Run] extends [never]
  ? unknown
  : Run extends (...args: never[]) => infer Result
    ? Result
    : unknown;

/** Of an async generator, the last value is the result. */
type LastValue<Result> = Result extends AsyncIterable<infer Value> ? Value : Awaited<Result>;

type TypesOf<Schema> = Member<Member<Schema, "~standard">, "types">;

/** One side of a Standard Schema. `Otherwise` is for any other kind of schema, and for a choice of kinds. */
type Side<Schema, Key extends string, Otherwise> = [TypesOf<Schema>] extends [never]
  ? Otherwise
  : NotAny<TypesOf<Schema>[Key & keyof TypesOf<Schema>]>;

/** The schema of Pawl's own tool, which may be a JSON Schema. */
type StandardOnly<Schema> = Extract<Schema, { "~standard": unknown }>;

/** A tool's arguments as its schema gives them. */
type ArgsOf<Source> = [Source] extends [{ inputSchema: infer Schema }]
  ? Side<Schema, "output", FirstParameter<Member<Source, "execute">>>
  : Side<StandardOnly<Member<Source, "input">>, "output", FirstParameter<Member<Source, "run">>>;

/** A tool's arguments as its schema takes them. The SDK's `tool()` forgets that side, so the other stands in. */
export type InputOf<Source> = [Source] extends [{ inputSchema: infer Schema }]
  ? Side<Schema, "input", ArgsOf<Source>>
  : Side<StandardOnly<Member<Source, "input">>, "input", unknown>;

/** Whether the tool's schema may accept `Args`. */
export type MayTake<Source, Args> =
  MayFit<Args, InputOf<Source>> extends true
    ? true
    : [Source] extends [{ inputSchema: infer Schema }]
      ? Side<Schema, "input", "forgotten"> extends "forgotten"
        ? MayParseTo<Args, ArgsOf<Source>>
        : false
      : false;

/** A field that is left out may have a default. Beside one that the tool doesn't know, it is more likely misspelt. */
type MayParseTo<Args, Parsed> = keyof Args extends keyof Parsed ? MayFit<Args, BeforeParsing<Parsed>> : false;

/** A date or a big integer was most likely made from text. */
type BeforeParsing<T> = T extends Date | bigint | URL
  ? T | string | number
  : T extends readonly (infer Item)[]
    ? readonly BeforeParsing<Item>[]
    : T extends object
      ? { [Key in keyof T]?: BeforeParsing<T[Key]> }
      : T;

type OutputOf<Source> = [Source] extends [{ inputSchema: unknown }]
  ? NotAny<LastValue<Returned<Member<Source, "execute">>>>
  : [Source] extends [{ child: unknown }]
    ? Member<Member<Source, "types">, "output">
    : [Source] extends [{ deferred: unknown }]
      ? Side<Member<Source, "output">, "output", unknown>
      : NotAny<Awaited<Returned<Member<Source, "run">>>>;

/** A parent has its children's receipts too. */
type CallsBelow<Source> = [Source] extends [{ child: unknown }] ? Member<Member<Source, "types">, "call"> : never;

/** One member for each tool, so that comparing `tool` narrows `args` and `output`. */
export type CallOf<Given> =
  IsOpen<Given> extends true
    ? ToolCall
    : {
        [Name in ListedName<Given>]:
          | { tool: Name; args: ArgsOf<Named<Given, Name>>; output: OutputOf<Named<Given, Name>> }
          | CallsBelow<Named<Given, Name>>;
      }[ListedName<Given>];
