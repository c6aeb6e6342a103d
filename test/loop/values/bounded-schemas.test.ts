import { createHarness, memoryStore, workflow } from "pawl";
import { scriptedModel } from "pawl/testing";
import { expect, onTestFinished, test } from "vitest";
import { z } from "zod";
import * as mini from "zod/mini";
import { describeDefects, parse } from "../../../base/schemas/schema.ts";

const many = <T>(count: number, make: (at: number) => T): T[] => Array.from({ length: count }, (_, at) => make(at));
const keyed = (prefix: string) => Object.fromEntries(many(300, (at) => [prefix + at, at]));

const tree = z.object({
  name: z.string().trim(),
  get children() {
    return z.array(tree).default([]);
  },
});
const chain = (): z.ZodType => z.object({ next: z.lazy(chain).optional() });
const shapes = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("dot") }),
  z.object({ kind: z.enum(["line", "arc"]), length: z.coerce.number() }),
]);
const later = z.number().refine(async (number) => number > 0, "Not positive");

test.each<[string, z.ZodType, unknown[]]>([
  ["a recursive object", tree, [{ name: " a ", children: [{ name: "b" }] }, { children: [{ name: 1 }, 2] }]],
  ["a schema that is made as it goes", chain(), [{ next: { next: {} } }, { next: { next: 1 } }]],
  ["a discriminated union", z.array(shapes), [[{ kind: "arc", length: "2" }], [{ kind: "arc" }, { kind: "no" }]]],
  [
    "a union whose first branch has many defects",
    z.array(z.union([z.array(z.string()), z.array(z.number())])),
    [many(3, () => many(300, (at) => at))],
  ],
  [
    "an intersection whose sides refuse each other's many keys",
    z.record(z.string().startsWith("a"), z.number()).and(z.record(z.string().startsWith("b"), z.number())),
    [{ ...keyed("a"), ...keyed("b") }],
  ],
  ["a loose record", z.looseRecord(z.string().startsWith("a"), z.string()), [keyed("b"), { a: 1 }]],
  ["many defects that are caught", z.array(z.string().catch("none")), [many(300, (at) => at)]],
  [
    "absent fields",
    z.object({ a: z.string().optional(), b: z.number().prefault(1), c: z.string().exactOptional(), d: z.unknown() }),
    [{ d: 1 }, { a: undefined, c: undefined }],
  ],
  [
    "a tuple, a map and a set",
    z.tuple([z.map(z.string(), later)], z.set(later)),
    [[new Map([["a", 1]]), new Set([0])]],
  ],
  [
    "a codec",
    z.object({ on: z.stringbool(), n: z.string().transform(Number).pipe(later) }),
    [{ on: "no", n: "2" }, {}],
  ],
  [
    "several refinements",
    z.array(later.refine((n) => n < 9, "Too large").max(20)).min(3),
    [
      [1, 2, 3],
      [0, 30],
    ],
  ],
  ["an instance", z.object({ at: z.instanceof(Date).refine((at) => +at > 0) }), [{ at: new Date(1) }, { at: 1 }]],
  ["zod/mini", mini.array(mini.object({ a: mini.string() })) as never, [[{ a: "a", b: 1 }], [{}, 1]]],
])("%s gives the values and the defects that zod itself does", async (_, schema, values) => {
  for (const value of values) {
    const { data, error } = await schema.safeParseAsync(value);
    const defects = error?.issues.map(({ path, message }) => ({ path, message }));
    expect(await parse(schema, value)).toStrictEqual(defects ? { ok: false, defects } : { ok: true, value: data });
  }
});

test("a computed default is still computed for each value", async () => {
  let count = 0;
  const schema = z.array(z.object({ id: z.number().default(() => ++count) }));
  const parsed = await parse(schema, [{}, {}]);
  expect(parsed.ok && new Set(parsed.value.map(({ id }) => id)).size).toBe(2);
});

test("a list stops at 100 defects, and its own refinement is not shown the items that were skipped", async () => {
  const seen = { items: 0, lists: 0 };
  const schema = z.array(z.number().refine(() => ++seen.items < 0)).refine(() => ++seen.lists > 0);
  const parsed = await parse(schema, many(5_000, Number));
  expect(seen).toEqual({ items: 100, lists: 0 });
  expect(!parsed.ok && describeDefects(parsed.defects, "input").split("\n").at(-1)).toBe("and at least 80 more");
});

test("more than 50,000 async refinements in one value are refused, by name", async () => {
  const ones = (count: number) => many(count, () => 1);
  expect((await parse(z.array(later), ones(50_000))).ok).toBe(true);
  expect(await parse(z.array(later), ones(50_001))).toMatchObject({
    defects: [{ message: expect.stringContaining("more than 50000 parts") }],
  });
});

test("a run that is rejected for a huge input stores a short reason", async () => {
  const strict = workflow({ id: "strict", input: z.strictObject({}), prompt: () => "Hi" });
  const harness = createHarness({ workflows: [strict], model: scriptedModel([]), store: memoryStore() });
  onTestFinished(() => harness.close());
  const result = await harness.run(strict, { ["k".repeat(500_000)]: 1 } as never);
  expect(result.status === "rejected" && result.reason.message.length).toBeLessThan(2_200);
});
