import { Validator } from "@cfworker/json-schema";
import { jsonSchema, tool as sdkTool } from "ai";
import { tool } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { agent } from "../conversation/setup.ts";
import { EVERY_API, provider } from "../sdk/apis.ts";

/** Proposes one call of a write, and gives what the tool got and what the model was then told. */
async function propose(input: any, args: unknown, name = "act") {
  const got: unknown[] = [];
  const act = tool({ input, risk: "write", run: (given) => got.push(given) });
  const model = scriptedModel([reply.call(name, args), "Done"]);
  const { denials } = await agent({ model, tools: { act } }, { approver: () => "approve" }).run();
  return { got, denial: denials[0], offered: model.calls[0]!.tools[0]!.inputSchema as any, told: model.calls[1]!.text };
}

describe("numbers", () => {
  const integer = { type: "object", properties: { id: { type: "integer" } } };

  test.each(EVERY_API)("a write never runs on a rounded id, on %s, ai %s", async (api, version) => {
    const got: unknown[] = [];
    const act = tool({ input: integer, risk: "write", run: (args) => got.push(args) });
    const { model, bodies } = await provider(api, version, [
      { call: "act", args: '{"id":2512292042121000001}' },
      "Done",
    ]);
    const { denials } = await agent({ model, tools: { act } }, { approver: () => "approve" }).run();
    expect([got, denials]).toMatchObject([
      [],
      [{ code: "invalid_call", message: expect.stringMatching(/"id".*exactly/) }],
    ]);
    expect(JSON.stringify(bodies()[1])).not.toContain("2512292042121000000");
  });

  test.each([
    "9007199254740993",
    "-12345678901234567890",
    "1152921504606846976",
    "1.2345678901234567e+25",
    "1e400",
    "1e-400",
    "0.12345678901234567891",
    "1234567890123456.78",
  ])("%s is sent back, from deep in arguments and from an answer", async (number) => {
    const json = `{"rows":[{"note":"\\"12345678901234567890","n":${number}}]}`;
    expect((await propose({ type: "object" }, json)).denial?.message).toMatch(/"n".*exactly/);
    const model = scriptedModel([json, '{"rows":[]}']);
    const result = await agent({ model, output: z.object({ rows: z.array(z.any()) }) }).run();
    expect([result, model.calls[1]!.text]).toMatchObject([{ value: { rows: [] } }, expect.stringContaining("exactly")]);
  });

  test.each([
    "9007199254740991",
    "0.1",
    "1.10",
    "6.022e23",
    "0.30000000000000004",
    "37.774929000000000",
    "0.10000000000000001",
    "0e10",
    "1.5e18",
    "602200000000000000000000",
    "25000000000000000.0",
    "1.7976931348623157e308",
  ])("%s is taken", async (number) => {
    const { got } = await propose({ type: "object" }, `{"n":${number},"id":"12345678901234567890"}`);
    expect(got).toEqual([{ n: Number(number), id: "12345678901234567890" }]);
  });
});

test("a large quantity that is sent back can be given in the way that the model is told", async () => {
  const input = z.object({ wei: z.number() });
  const { denial } = await propose(input, '{"wei":1500000000000000000}');
  const [example] = /\S+e\d+/.exec(denial!.message)!;
  expect((await propose(input, `{"wei":${example}}`)).got).toEqual([{ wei: 1.5e18 }]);
});

describe("null", () => {
  const input = z.object({
    limit: z.int().optional(),
    page: z.int().default(1),
    note: z.string().nullish(),
    filters: z.array(z.object({ field: z.string(), max: z.int().optional() })),
  });
  const sent = { limit: null, page: null, note: null, filters: [{ field: "age", max: null }] };

  test.each([
    ["a zod schema", input, { page: 1 }],
    ["a JSON Schema", z.toJSONSchema(input, { io: "input" }), {}],
  ])("is read as absent where %s has an optional field that can't be null", async (_, schema, defaults) => {
    const { got } = await propose(schema instanceof z.ZodType ? schema : structuredClone(schema), sent);
    expect(got).toStrictEqual([{ ...defaults, note: null, filters: [{ field: "age" }] }]);
  });

  test("is still wrong for a required field", async () => {
    expect((await propose(input, { filters: null })).denial?.code).toBe("invalid_call");
  });
});

test.each([
  ["Act", 'Did you mean "act"?'],
  ["functions.act", 'Did you mean "act"?'],
  ["act<|channel|>commentary", 'Did you mean "act"?'],
  ["atc", 'The tools are "act".'],
])("a call of %s is denied, with the name that was meant", async (name, hint) => {
  const { got, denial, told } = await propose(z.object({}), {}, name);
  expect([got, denial?.code]).toEqual([[], "unknown_tool"]);
  expect(told).toContain(hint);
});

describe("a schema's root", () => {
  const tree: z.ZodType = z.lazy(() => z.union([z.string(), z.array(tree)]));
  const shapes = z.discriminatedUnion("kind", [
    z.object({ kind: z.literal("a") }),
    z.object({ kind: z.literal("b"), n: z.int() }),
  ]);
  const referring = {
    $ref: "#/$defs/Args",
    $defs: { Args: { type: "object", properties: { n: { type: "integer" } } } },
  };

  test.each([
    ["no arguments", {}, {}, {}],
    ["z.void()", z.void(), {}, undefined],
    ["an object without properties", { type: "object" }, {}, {}],
    ["a record", z.record(z.string(), z.int()), { a: 1 }, { a: 1 }],
    ["a reference", referring, { n: 1 }, { n: 1 }],
    ["a union", shapes, { value: { kind: "b", n: 1 } }, { kind: "b", n: 1 }],
    ["a string", z.string(), { value: "text" }, "text"],
    ["a list that refers to itself", tree, { value: ["a", ["b"]] }, ["a", ["b"]]],
    [
      "a union with a field named value",
      z.union([z.object({ value: z.int() }), z.string()]),
      { value_: { value: 1 } },
      { value: 1 },
    ],
  ])("is offered as an object with properties, for %s", async (_, input, args, expected) => {
    const { got, offered } = await propose(input, args);
    expect(offered).toMatchObject({ type: "object", properties: expect.any(Object) });
    expect(Object.keys(offered).filter((key) => /Of$|^\$ref$/.test(key))).toEqual([]);
    expect(new Validator(offered).validate(args).valid).toBe(true);
    expect(got).toEqual([expected]);
  });

  test("a union's arguments are taken bare too, and broken JSON is not taken for a string", async () => {
    expect((await propose(shapes, { kind: "a" })).got).toEqual([{ kind: "a" }]);
    expect((await propose(z.string(), '{"value":"te')).denial?.code).toBe("invalid_call");
  });
});

describe("a JSON Schema", () => {
  const of = (field: object) => ({ type: "object", properties: { field } });

  test.each([
    [{ type: "dict" }, /type "dict"/],
    [of({ type: "array", items: { type: ["float", "null"] } }), /type "float"/],
    [of({ $ref: "#/$defs/Gone" }), /doesn't define/],
    [of({ $ref: "pet.json" }), /doesn't define/],
    [{ type: "object", properties: { city: "string" } }, /field "city"/],
    [of({ type: "object", required: "city" }), /list of names/],
    [of({ type: "string", pattern: "(?P<name>a)" }), /can't read/],
  ])("that no call could meet is refused at definition: %j", (input, reason) => {
    expect(() => tool({ input, risk: "read", run: () => "" })).toThrow(reason);
  });

  test.each([
    [{ type: "string", pattern: "^https\\:\\/\\/" }, "https://a", "http://a"],
    [{ type: "string", pattern: "^[\\w-.]+\\_$" }, "a-b._", "a b_"],
    [{ type: "number", minimum: 0, exclusiveMinimum: true }, 0.5, 0],
    [{ type: "number", maximum: 9, exclusiveMaximum: false }, 9, 10],
    [{ type: "string", format: "url" }, "http://localhost:3000", "no url"],
    [{ type: "object", properties: { type: { type: "string", required: true } } }, { type: "dict" }, {}],
  ])("with %j takes %j, and not %j", async (field, good, bad) => {
    const { got, offered } = await propose(of(field), { field: good });
    expect(got).toEqual([{ field: good }]);
    expect(JSON.stringify(offered)).not.toMatch(/imum":(true|false)|"required":true/);
    expect((await propose(of(field), { field: bad })).denial?.code).toBe("invalid_call");
  });

  const node = { $id: "Node", type: "object", properties: { n: { type: "integer" }, next: { $ref: "Node" } } };
  test.each([
    ["an escaped name", { ...of({ $ref: "#/$defs/Page%3CItem%3E" }), $defs: { "Page<Item>": node } }],
    ["an id that is given twice", { type: "object", properties: { field: node, other: node } }],
  ])("may refer to %s", async (_, input) => {
    expect((await propose(input, { field: { next: { n: 1 } } })).got).toHaveLength(1);
    expect((await propose(input, { field: { next: { n: "one" } } })).denial?.message).toContain("integer");
  });

  test("is offered without the gaps that providers refuse", async () => {
    const properties = { list: { type: "array", description: null }, bag: { type: "object", properties: [] } };
    expect((await propose({ type: "object", properties, required: null }, {})).offered).toEqual({
      type: "object",
      properties: { list: { type: "array", items: {} }, bag: { type: "object", properties: {} } },
    });
  });

  test("in an SDK tool takes a format as a note", async () => {
    const open = sdkTool({
      inputSchema: jsonSchema(of({ type: "string", format: "uri" }) as any),
      execute: () => "Opened",
    });
    const model = scriptedModel([reply.call("open", { field: "localhost" }), "Done"]);
    await agent({ model, tools: { open }, risks: { open: "read" } }).run();
    expect(model.calls[1]!.text).toContain("Opened");
  });
});

describe("text that providers refuse", () => {
  const half = "Great 😀".slice(0, 7);

  test.each(EVERY_API)("half a surrogate pair and an empty result don't reach %s, ai %s", async (api, version) => {
    const outputs = [half, { [half]: [half] }, "", " \n"];
    const read = tool({ description: half, input: z.object({ n: z.int() }), risk: "read", run: ({ n }) => outputs[n] });
    const calls = outputs.map((_, n) => ({ call: "read", args: `{"n":${n}}` }));
    const { model, bodies } = await provider(api, version, [...calls, "Done"]);
    expect((await agent({ model, instructions: half, tools: { read } }).run(half)).status).toBe("accepted");
    const sent = JSON.stringify(bodies().at(-1));
    expect(sent).not.toMatch(/\\ud83d/i);
    expect([sent.match(/Great \ufffd/g)?.length, sent.match(/\(no output\)/g)?.length]).toEqual([6, 2]);
  });
});

describe("a model that repeats itself", () => {
  const reads = (...ns: number[]) => ns.map((n) => reply.call("lookup", { n }));

  test("is told, and goes on", async () => {
    const model = scriptedModel([...reads(1, 2, 3, 1, 4, 2), "Done"]);
    expect((await agent({ model }).run()).status).toBe("accepted");
    const warnings = model.calls.map(({ text }) => text.match(/you made this very call before/g)?.length ?? 0);
    expect(warnings).toEqual([0, 0, 0, 0, 1, 1, 2]);
    expect(model.calls[4]!.text).toMatch(/\{"found":1\}\n\nNote: [^\n]*$/);
  });

  test.each([
    ["reads", reads(1, 2, 1, 2)],
    ["a denied call", [...reads(1), ...Array(3).fill(reply.call("missing"))]],
  ])("is stopped when it goes on with %s", async (_, script) => {
    const model = scriptedModel(script);
    expect(await agent({ model }).run()).toMatchObject({ reason: { code: "no_progress" }, usage: { modelCalls: 4 } });
    expect(model.calls[3]!.text).toContain("you will be stopped");
  });
});
