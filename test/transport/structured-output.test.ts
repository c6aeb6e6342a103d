import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { withoutThinking } from "../../base/reasoning.ts";
import { structuredOutput } from "../../transport/structured-output.ts";
import { call, providers } from "./call.ts";

const outputOf = (schema) => structuredOutput(z.toJSONSchema(schema, { target: "draft-7", io: "input" }));
const Tree = z.object({
  note: z.string().optional(),
  get children() {
    return z.array(Tree);
  },
});
const Pet = z.discriminatedUnion("kind", [
  z.object({ kind: z.literal("cat"), name: z.string().optional() }),
  z.object({ kind: z.literal("dog"), name: z.string().nullable() }),
]);

function expectStrict(schema) {
  expect(["type", "properties", "required", "additionalProperties", "items", "anyOf", "enum", "description"]).toEqual(
    expect.arrayContaining(Object.keys(schema)),
  );
  if (schema.type === "object")
    expect(schema).toMatchObject({ required: Object.keys(schema.properties), additionalProperties: false });
  for (const child of [...Object.values(schema.properties ?? {}), ...(schema.anyOf ?? []), schema.items])
    if (child) expectStrict(child);
}

describe("the form on the wire", () => {
  test.each([
    [
      "optional fields",
      z.object({ a: z.int().min(1).optional(), b: z.string().nullable() }),
      { a: null, b: null },
      { b: null },
    ],
    ["an array", z.array(z.object({ a: z.email().optional() })).max(3), { value: [{ a: null }] }, [{}]],
    ["a scalar", z.enum(["yes", "no"]), { value: "no" }, "no"],
    ["mixed literals", z.literal(["a", 1, null]), { value: null }, null],
    ["a union's optional field", Pet, { value: { kind: "cat", name: null } }, { kind: "cat" }],
    ["a union's nullable field", Pet, { value: { kind: "dog", name: null } }, { kind: "dog", name: null }],
    ["a field called value", z.object({ value: z.int() }).nullable(), { value_: { value: 1 } }, { value: 1 }],
  ])("%s: strict, and read back from either form", async (_, schema, sent, value) => {
    const { responseSchema, read } = outputOf(schema);
    expect(responseSchema?.type).toBe("object");
    expectStrict(responseSchema);
    expect(z.fromJSONSchema(responseSchema!).safeParse(sent).success).toBe(true);
    expect(read(JSON.stringify(sent))).toStrictEqual({ ok: true, value });
    expect(read(JSON.stringify(value))).toStrictEqual({ ok: true, value });

    const { server, openai, anthropic, google } = await providers({ status: 503 });
    for (const model of [openai, anthropic, google]) await call(model, { responseSchema });
    expect(server.requests.map(({ body }) => JSON.stringify(body).includes('"properties"'))).toEqual([
      true,
      true,
      true,
    ]);
  });

  test.each([
    ["a record", z.record(z.string(), z.object({ a: z.int().optional() })), { x: { a: null } }, { x: {} }],
    ["any value", z.object({ a: z.unknown() }), { a: { b: null } }, { a: { b: null } }],
    ["an open object", z.looseObject({ a: z.int() }), { a: 1, b: null }, { a: 1, b: null }],
    ["a tuple", z.tuple([z.int(), z.string()]), [1, "a"], [1, "a"]],
    ["recursion", Tree, { children: [{ note: null, children: [] }] }, { children: [{ children: [] }] }],
  ])("%s: left to the instruction", (_, schema, sent, value) => {
    const { responseSchema, instruction, read } = outputOf(schema);
    expect(responseSchema).toBeUndefined();
    expect(z.fromJSONSchema(JSON.parse(instruction.split("\n")[1])).safeParse(value).success).toBe(true);
    expect(read(JSON.stringify(sent))).toStrictEqual({ ok: true, value });
  });

  test("the instruction has the bounds and descriptions", () => {
    const { instruction } = outputOf(z.object({ cents: z.int().min(5).describe("Net of tax") }));
    expect(instruction).toContain('"cents":{"type":"integer","minimum":5,"description":"Net of tax"}');
  });
});

describe("finding the JSON", () => {
  const { read } = outputOf(z.object({ a: z.int() }));

  test.each([
    '\uFEFF{"a":1}\r\n',
    'Here it is:\n```json\n{"a":1}\n```\nAnything else?',
    'As {name} said [1], "it" is {"a":1}. See [the docs].',
    '<think>Perhaps {"a":2}, or {"a":</think>{"a":1}',
    'Perhaps {"a":\n</think>\n{"a":1}',
    '{"a":1}, that is { "a": 1 }',
  ])("reads %j", (text) => expect(read(text)).toEqual({ ok: true, value: { a: 1 } }));

  test.each([
    ['{"a":10', /not valid/],
    ['{"a":1,}', /not valid/],
    ['{"outer":{"a":1}', /not valid/],
    ['{outer: {"a":1}}', /not valid/],
    ['{"a":1} Sorry, I meant {"a":2', /not valid/],
    ['{"a":1} or {"a":2}', /several/],
    ['<think>{"a":1}', /no JSON/],
    ["", /no JSON/],
    ["[".repeat(101) + "]".repeat(101), /deeper/],
  ])("refuses %j", (text, problem) =>
    expect(read(text)).toEqual({ ok: false, problem: expect.stringMatching(problem) }),
  );

  test("any value survives a fence and prose, whatever its strings hold", () => {
    const any = outputOf(z.unknown());
    const tricky = fc
      .array(fc.constantFrom("<think>", "</think>", "{", '"', "\\", "]", "\n"))
      .map((bits) => bits.join(""));
    const values = fc.oneof(
      fc.jsonValue({ maxDepth: 4 }).filter((value) => !/\d{16}|e\+/.test(JSON.stringify(value))),
      tricky,
      fc.record({ text: tricky.map((text) => `${text}\`\`\``) }),
    );
    fc.assert(
      fc.property(values, fc.boolean(), (value, fenced) => {
        const json = JSON.stringify(value);
        const text = fenced ? `<think>Hmm</think>Sure:\n\`\`\`json\n${json}\n\`\`\`\nDone.` : json;
        expect(any.read(text)).toEqual({ ok: true, value: JSON.parse(json) });
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  test.each(["{", "{ ", "[1 ", "[1]", "<think>", "</think>", "```", '"'])("a flood of %j is refused", (unit) => {
    expect(read(`x${unit.repeat(300_000)}`).ok).toBe(false);
  });
});

test.each([
  ["<think>Hmm</think>\n\nParis", "Paris"],
  ["Hmm\n</think>\nParis", "Paris"],
  ["<think>Hmm", ""],
  ["  Use <think> and </think> tags.", "  Use <think> and </think> tags."],
])("withoutThinking(%j) is %j", (text, answer) => expect(withoutThinking(text)).toBe(answer));
