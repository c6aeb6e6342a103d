// zod looks at all of a value and keeps an issue for each defect, so a megabyte of empty objects
// costs it most of a gigabyte. Its own `abortEarly` is no help: that doesn't stop in a record, nor
// for a failed `min` or refinement, and otherwise leaves a model only one defect to repair.
//
// So Pawl parses with a copy of the schema, made as `.describe()` makes one, in which a guard
// stands before each part. Once a parse has met `MAX_DEFECTS`, a list or an object that has already
// failed skips its remaining members. One that has not failed skips nothing, so the copy accepts
// what the schema does, and gives the same value. The exception is `MAX_ASYNC_PARTS`: an async
// refinement's defects are known only when all have been started, so their number has a limit.
//
// The guards also look after promises. zod starts a schema's async refinements together, and drops
// those that it no longer needs, whose rejection would end the process.

import { disarm } from "../awaitable.ts";
import { MAX_ASYNC_PARTS, MAX_DEFECTS } from "../limits.ts";

/** zod's name for a value under way, with the issues found in it so far. */
interface Payload {
  value: unknown;
  issues: { code: string; message?: string; input?: unknown; continue?: boolean }[];
}

/** One object for each parse. */
type Context = object;

type Run = (payload: Payload, context: Context) => Payload | Promise<Payload>;

interface Check {
  _zod: { def: { check: string }; check(payload: Payload): unknown };
}

interface Definition extends Record<string, unknown> {
  type: string;
  checks?: Check[];
  shape?: Record<PropertyKey, Node>;
}

interface Node {
  _zod: { def: Definition; constr: new (def: object) => Node; run: Run; innerType?: Node };
}

/** A list or an object whose members are being parsed. */
interface Container {
  payload: Payload;
  /** Some member has answered with a promise. */
  isWaiting?: boolean;
  hasStopped?: boolean;
}

interface Progress {
  defects: number;
  /** How many members have answered with a promise. */
  waiting: number;
  container?: Container;
  /** One side of an intersection may accept a key that the other refuses. */
  mayForgiveKeys?: boolean;
}

const CONTAINERS = new Set(["array", "object", "tuple", "record", "map", "set"]);
// biome-ignore format: a list of names.
const PARTS = [
  "element", "catchall", "items", "rest", "keyType", "valueType",
  "options", "left", "right", "innerType", "in", "out",
];

const progresses = new WeakMap<Context, Progress>();
const copies = new WeakMap<Node, Node>();

function progressOf(context: Context): Progress {
  let progress = progresses.get(context);
  if (!progress) progresses.set(context, (progress = { defects: 0, waiting: 0 }));
  return progress;
}

/** The same part, with some of its internals replaced. */
function overriding<T extends Node | Check>(part: T, internals: object): T {
  const _zod: unknown = Object.create(part._zod, Object.getOwnPropertyDescriptors(internals));
  return Object.create(part, { _zod: { value: _zod } });
}

function disarmed<T>(result: T): T {
  return result instanceof Promise ? disarm(result) : result;
}

/** For work that follows a promise: a throw would leave that promise with nobody to await it. */
function withoutThrowing<T>(work: () => T): T | Promise<never> {
  try {
    return work();
  } catch (error) {
    return disarm(Promise.reject(error));
  }
}

/** The part is copied when it is first needed, since a schema may contain itself. */
function runnerOf(part: Node): Run {
  let copy: Node | undefined;
  return (payload, context) => disarmed((copy ??= copyOf(part))._zod.run(payload, context));
}

/** Why the container's other members are skipped, if they are. */
function reasonToStop({ defects, waiting, mayForgiveKeys }: Progress, { issues }: Payload): string | undefined {
  if (waiting >= MAX_ASYNC_PARTS) return `Has more than ${MAX_ASYNC_PARTS} parts that are checked asynchronously`;
  if (defects < MAX_DEFECTS || issues.length === 0) return undefined;
  if (mayForgiveKeys && issues.at(-1)?.code === "invalid_key") return undefined;
  return "Has too many defects, so the rest of it was not checked";
}

function memberRunnerOf(part: Node): Run {
  const run = runnerOf(part);
  return (payload, context) => {
    const progress = progressOf(context);
    const { container, defects } = progress;
    if (!container) return run(payload, context);
    if (container.hasStopped) return payload;
    const message = reasonToStop(progress, container.payload);
    if (message) {
      // `continue: false` keeps the container's own refinements from seeing members that nothing checked.
      container.payload.issues.push({ code: "custom", message, input: undefined, continue: false });
      container.hasStopped = true;
      return payload;
    }
    const result = container.isWaiting ? withoutThrowing(() => run(payload, context)) : run(payload, context);
    if (result instanceof Promise) {
      container.isWaiting = true;
      progress.waiting += 1;
    } else {
      // What a member that passed has counted belongs to the branches of a union that it didn't take.
      progress.defects = result.issues.length > 0 ? Math.max(progress.defects, defects + 1) : defects;
    }
    return result;
  };
}

/** zod starts all of a container's members before it returns, so they find it in the progress. */
function announcing(run: Run): Run {
  return (payload, context) => {
    const progress = progressOf(context);
    const outer = progress.container;
    progress.container = { payload };
    try {
      return run(payload, context);
    } finally {
      progress.container = outer;
    }
  };
}

function forgivingKeys(run: Run): Run {
  return (payload, context) => {
    progressOf(context).mayForgiveKeys = true;
    return run(payload, context);
  };
}

function isRefinement({ _zod }: Check): boolean {
  return _zod.def.check === "custom";
}

/** For a refinement after the first, which zod awaits only once those before it have passed. */
function guardedCheck(check: Check): Check {
  const run = (payload: Payload): unknown => disarmed(withoutThrowing(() => check._zod.check(payload)));
  return overriding(check, { check: run });
}

/** The fields of a definition that hold other schemas or refinements, each behind its guard. */
function guardedFields({ _zod: internals }: Node): Record<string, unknown> {
  const { def } = internals;
  const runnerFor = CONTAINERS.has(def.type) ? memberRunnerOf : runnerOf;
  const guard = (part: Node): Node => overriding(part, { run: runnerFor(part) });
  const fields: Record<string, unknown> = {};
  for (const field of PARTS) {
    const held = def[field];
    if (isNode(held)) fields[field] = guard(held);
    else if (Array.isArray(held) && held.every(isNode)) fields[field] = held.map(guard);
  }
  if (def.type === "object") {
    const shape = def.shape ?? {};
    fields.shape = Object.fromEntries(Reflect.ownKeys(shape).map((key) => [key, guard(shape[key] as Node)]));
  }
  if (def.type === "lazy") {
    const inner = guard(internals.innerType as Node);
    Object.assign(fields, { getter: () => inner, _cachedInner: inner });
  }
  const { checks = [] } = def;
  // A custom schema is its own first refinement.
  const refinements = [...(def.type === "custom" ? [def] : []), ...checks.filter(isRefinement)];
  if (refinements.length > 1)
    fields.checks = checks.map((check) => (refinements.indexOf(check) > 0 ? guardedCheck(check) : check));
  return fields;
}

function isNode(value: unknown): value is Node {
  return typeof (value as Partial<Node> | undefined)?._zod?.run === "function";
}

function copyOf(node: Node): Node {
  const known = copies.get(node);
  if (known) return known;
  const { def, constr } = node._zod;
  const fields = Object.getOwnPropertyDescriptors(guardedFields(node));
  if (Object.keys(fields).length === 0) return node;
  // By descriptor, since a computed default is a getter.
  const copy = new constr(Object.defineProperties({}, { ...Object.getOwnPropertyDescriptors(def), ...fields }));
  if (CONTAINERS.has(def.type)) copy._zod.run = announcing(copy._zod.run);
  if (def.type === "intersection") copy._zod.run = forgivingKeys(copy._zod.run);
  copies.set(node, copy);
  return copy;
}

/** A zod 4 schema that stops looking once it has found enough defects. Any other schema as it is. */
export function bounded<S>(schema: S): S {
  return isNode(schema) ? (copyOf(schema) as S) : schema;
}
