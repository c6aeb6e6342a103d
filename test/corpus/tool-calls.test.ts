// Tool sets and expected calls of the Berkeley Function Calling Leaderboard (Apache-2.0), labelled by its authors.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { createHarness, memoryStore, type Risk, tool, workflow } from "pawl";
import { reply, scriptedModel } from "pawl/testing";
import { expect, test } from "vitest";
import { z } from "zod";
import { corpusFolder } from "./folder.ts";

type Fields = Record<string, unknown>;
type Call = [name: string, args: Fields];

interface Schema extends Fields {
  type?: string;
  properties?: Record<string, Schema>;
  items?: Schema;
}

function rowsOf(name: string) {
  const lines = readFileSync(join(corpusFolder(), "tool-calls", `${name}.jsonl`), "utf8").split("\n");
  return lines.filter(Boolean).map((line) => JSON.parse(line));
}

const mapValues = <T>(fields: Record<string, T>, change: (value: T) => unknown): Fields =>
  Object.fromEntries(Object.entries(fields).map(([key, value]) => [key, change(value)]));

/** The corpus spells its types as Python does. Nothing else of a schema is changed. */
function toJsonSchema({ type, properties, items, ...rest }: Schema): Fields {
  return {
    ...rest,
    ...(type !== "any" && { type: { dict: "object", float: "number" }[type!] ?? type }),
    ...(properties && { properties: mapValues(properties, toJsonSchema) }),
    ...(items && { items: toJsonSchema(items) }),
  };
}

const PLACEHOLDERS: unknown[] = ["", null, "N/A", "dontcare"];

/**
 * Each field lists its accepted values, where "" means that it may be left out. This takes the first real one, but
 * leaves out an optional field whose value is only a placeholder.
 */
function firstAccepted(value: unknown): unknown {
  if (Array.isArray(value)) return value.map(firstAccepted);
  if (typeof value !== "object" || value === null) return value;
  const fields = Object.entries(value).flatMap(([key, listed]) => {
    const accepted = Array.isArray(listed) ? listed : [listed];
    const real = accepted.filter((one) => !(accepted.includes("") && PLACEHOLDERS.includes(one)));
    return real.length > 0 ? [[key, firstAccepted(real[0])]] : [];
  });
  return Object.fromEntries(fields);
}

const sets = ["live_simple", "live_parallel", "live_parallel_multiple"].flatMap((name) => {
  const answers = new Map(rowsOf(`${name}.answers`).map(({ id, ground_truth }) => [id, ground_truth as Fields[]]));
  return rowsOf(name).map((row) => ({
    id: row.id as string,
    definitions: row.function as { name: string; description: string; parameters: Schema }[],
    calls: answers
      .get(row.id)!
      .flatMap((call) => Object.entries(call).map(([name, args]) => [name, firstAccepted(args)] as Call)),
  }));
});

/** A scripted model proposes each expected call in a run of its own, by the name that it was offered. */
async function propose(risk: Risk) {
  const outcomes = [];
  for (const { id, definitions, calls } of sets) {
    for (const [name, args] of calls) {
      const arrived: Call[] = [];
      const tools = definitions.map(({ name, description, parameters }) => [
        name,
        tool({ description, input: toJsonSchema(parameters), risk, run: (given) => arrived.push([name, given]) }),
      ]);
      const at = definitions.findIndex((definition) => definition.name === name);
      const model = scriptedModel(({ tools }, turn) => (turn ? "Done." : reply.call(tools[at]!.name, args)));
      const flow = workflow({ id: "corpus", input: z.string(), prompt: String, tools: Object.fromEntries(tools) });
      const harness = createHarness({ workflows: [flow], model, store: memoryStore(), approver: () => "approve" });
      const { status, denials } = await harness.run(flow, "Go.");
      await harness.close();

      expect(status, id).toBe("accepted");
      expect(
        model.calls[0]!.tools.map(({ name }) => name),
        id,
      ).toEqual(definitions.map(() => expect.stringMatching(/^[\w-]{1,64}$/)));
      expect(JSON.stringify(arrived), id).toBe(JSON.stringify(denials.length > 0 ? [] : [[name, args]]));
      outcomes.push({ id, denial: denials[0] });
    }
  }
  return outcomes;
}

/** Expected calls that their own tool's schema rules out. Each reason is model-labelled. */
const INVALID = {
  "live_simple_71-35-0": "an enum of strings is put on an array",
  "live_simple_106-63-0": "required fields are left out",
  "live_simple_112-68-0": "required fields are left out",
  "live_parallel_multiple_2-2-0": "a command is not in the enum",
};

/** Model-labelled: whether what the guardrail found says something about a person. */
const BLOCKED = {
  "live_simple_78-39-0": { found: "email in to_address", isPersonal: true },
  "live_simple_114-70-0": { found: "email in profile_data.email", isPersonal: true },
  // Each of these is a true IP address, but that of the server being called.
  "live_simple_128-83-0": { found: "ip in url", isPersonal: false },
  "live_simple_130-84-0": { found: "ip in url", isPersonal: false },
  "live_simple_131-84-1": { found: "ip in url", isPersonal: false },
  "live_simple_136-89-0": { found: "ip in url", isPersonal: false },
  "live_simple_139-92-0": { found: "ip in url", isPersonal: false },
};

test("every tool set registers, and each call that fits its schema arrives unchanged", async () => {
  const outcomes = await propose("write");
  const denied = outcomes.filter(({ denial }) => denial);
  console.log(`${sets.length} sets, ${outcomes.length} calls: ${outcomes.length - denied.length} arrive unchanged`);
  expect(denied.map(({ id, denial }) => [id, denial?.code])).toEqual(
    Object.keys(INVALID).map((id) => [id, "invalid_call"]),
  );
});

test("as external tools, only calls that hold an email or an IP address are blocked", async () => {
  const blocked = (await propose("external")).filter(({ denial }) => denial?.code === "guardrail_blocked");
  expect(blocked.map(({ id, denial }) => [id, denial?.message])).toEqual(
    Object.entries(BLOCKED).map(([id, { found }]) => [id, expect.stringContaining(`: ${found}.`)]),
  );
  const personal = Object.values(BLOCKED).filter(({ isPersonal }) => isPersonal);
  console.log(`The guardrail blocks ${blocked.length}; ${personal.length} hold a person's data (model-labelled)`);
});
