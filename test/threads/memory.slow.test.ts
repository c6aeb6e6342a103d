import { memoryStore, workflow } from "pawl";
import { chatInput } from "pawl/http";
import { reply } from "pawl/testing";
import { describe, expect, test } from "vitest";
import { z } from "zod";
import { asPrompt, breaksOf, callsOf } from "../conversation/setup.ts";
import { eachStore } from "../support/stores.ts";
import { CHAT, CUSTOMER, desk } from "./setup.ts";

eachStore((open) => {
  test("a later turn sees the earlier ones whole, in another process too, and reads back as it was sent", async () => {
    const first = desk({ store: open() });
    await first.say("track A-17");
    const second = first.another();
    const { runId, messages } = await second.say("Which parcel?");
    expect(second.lines()).toEqual([
      "user: track A-17",
      "assistant: ",
      "tool: ",
      "assistant: Done.",
      "user: Which parcel?",
    ]);
    expect(second.seen()).toContain("Parcel Z-A-17");
    expect(messages).toHaveLength(1);
    await first.say("Thanks");
    expect(asPrompt((await callsOf(first.harness, runId))[0]!.messages)).toEqual(second.model.calls[0]!.prompt);
  });

  test.each([{ actor: "u2" }, { tenant: "globex" }, { actor: undefined }, { thread: "c43" }])(
    "a thread is not that of %o",
    async (other) => {
      const { say, lines, harness } = desk({ store: open() });
      await say("My secret", { key: "k" });
      await say("Hello", { key: "k", ...other });
      expect(lines()).toEqual(["user: Hello"]);
      expect(await harness.threads.list()).toHaveLength(2);
    },
  );

  test("threads are listed by their owner, the latest first, a page at a time", async () => {
    const { say, harness, clock } = desk({ store: open() });
    for (const thread of ["a", "b", "c", "a"]) await say("Hi", { thread }).then(() => clock.advance(1));
    await say("Hi", { actor: "u2" });
    const page = await harness.threads.list({ ...CUSTOMER, limit: 2 });
    const rest = await harness.threads.list({ ...CUSTOMER, after: page[1]!.cursor });
    expect([...page, ...rest].map(({ id }) => id)).toEqual(["a", "c", "b"]);
  });
});

test("a caller's view has only their own threads, and an admin's its tenant's", async () => {
  const { say, harness } = desk();
  const { runId } = await say("My secret");
  for (const caller of [
    { ...CUSTOMER, actor: "u2" },
    { tenant: "globex", actor: "u1", roles: ["admin"] },
  ]) {
    const { threads } = harness.as(caller);
    expect(await Promise.all([threads.list(CUSTOMER), threads.messages("c42", CUSTOMER)])).toEqual([[], []]);
    await expect(threads.input(runId)).rejects.toMatchObject({ code: "run_not_found" });
    await expect(threads.erase("c42", CUSTOMER)).rejects.toMatchObject({ code: "forbidden" });
  }
  expect(await harness.as(CUSTOMER).threads.messages("c42")).toHaveLength(2);
  const admin = harness.as({ tenant: "acme", actor: "boss", roles: ["admin"] });
  expect(await admin.threads.messages("c42", { actor: "u1" })).toHaveLength(2);
});

test.each(["oldest", "newest"] as const)("messages come a page at a time, the %s first", async (order) => {
  const { say, harness } = desk();
  for (const text of ["One", "track A", "Three"]) await say(text);
  const all = await harness.threads.messages("c42", CUSTOMER);
  expect(all.map(({ role }) => role).join()).toBe("user,assistant,user,assistant,tool,assistant,user,assistant");
  const paged: typeof all = [];
  for (const _ of [1, 2, 3])
    paged.push(
      ...(await harness.threads.messages("c42", { ...CUSTOMER, order, limit: 3, after: paged.at(-1)?.cursor })),
    );
  expect(paged).toEqual(order === "oldest" ? all : all.toReversed());
});

test("a keyed turn that is sent twice is one turn", async () => {
  const { say, harness, model } = desk();
  await Promise.all([say("Hi", { key: "k" }), say("Hi", { key: "k" })]);
  expect([model.calls.length, (await harness.threads.turns("c42", CUSTOMER)).length]).toEqual([1, 1]);
});

test("a store without threads says so, and stores nothing", async () => {
  const { say, harness } = desk({ store: { ...memoryStore(), threads: undefined } });
  await expect(say("Hi")).rejects.toMatchObject({ code: "threads_unsupported" });
  expect(await harness.runs.list()).toEqual([]);
});

describe("what joins the thread", () => {
  const polite = (onFail: string) => (check: any) => [
    check.constraint("rude", (text: string) => !text.includes("fool"), { onFail }),
  ];

  test.each([
    ["repair", ["You fool", "Dear reader"], "assistant: Dear reader"],
    ["reject", ["You fool"], "assistant: (This request got no answer.)"],
  ])("a candidate that met a %s does not", async (onFail, replies, left) => {
    const { say, lines, harness } = desk({ flow: { checks: polite(onFail) }, script: [...replies, "Bye"] });
    await say("One");
    await say("Two");
    expect(lines()).toEqual(["user: One", left, "user: Two"]);
    expect(JSON.stringify(await harness.threads.messages("c42", CUSTOMER))).not.toContain("fool");
  });

  test("a candidate under review does so only once it is approved", async () => {
    const checks = (check: any) => [
      check.policy("offer", (text: string) => text !== "Half price", { onFail: "review" }),
    ];
    const { say, seen, decide } = desk({ flow: { checks }, script: ["Half price", "Soon", "Good"] });
    const { runId } = await say("Any discount?");
    await say("Well?");
    expect(seen()).not.toContain("Half price");
    await decide(runId);
    await say("Thanks");
    expect(seen()).toContain("Half price");
  });

  test("a degraded answer does, with its notice", async () => {
    const fallback = { label: "canned", lost: ["detail"], notice: "A stock reply.", run: () => "Call us." };
    const script = [reply.cutOff("The"), reply.cutOff("The"), "Bye"];
    const { say, lines, harness } = desk({ flow: { fallback }, script });
    expect((await say("One")).status).toBe("degraded");
    await say("Two");
    expect(lines()).toEqual(["user: One", "assistant: A stock reply.\n\nCall us.", "user: Two"]);
    expect((await harness.threads.messages("c42", CUSTOMER))[1]!.content).toBe("A stock reply.\n\nCall us.");
  });

  test("of several stages, the first prompt, all calls and the last answer do", async () => {
    const stages = (add: any) =>
      add.model("look", { prompt: String, tools: ["track"] }).model("word", { prompt: () => "Word it nicely." });
    const { say, lines } = desk({
      flow: { stages } as any,
      script: [reply.call("track", { order: "A" }), "Raw", "Nice", "x", "y"],
    });
    await say("Where?");
    await say("Thanks");
    expect(lines()).toEqual(["user: Where?", "assistant: ", "tool: ", "assistant: Nice", "user: Word it nicely."]);
  });

  test("several workflows share one thread", async () => {
    const other = workflow({ id: "other", input: z.string(), instructions: "Be brief.", prompt: (text) => text });
    const first = desk();
    await first.say("track A");
    const { harness, seen } = first.another({ workflows: [other] });
    const { runId } = await harness.run(other, "So?", CHAT);
    expect([seen().includes("Z-A"), await breaksOf(harness, runId)]).toEqual([true, ["system,tools"]]);
  });
});

describe("a chat's input", () => {
  const user = (content: string) => [{ role: "user", content }];

  test("is its whole history, and the prompt adds only what is new", async () => {
    const inputs: unknown[] = [];
    const prompt = (messages: any, { thread }: any) => (inputs.push([thread, messages]), messages);
    const { say, lines } = desk({ flow: { input: chatInput, prompt } });
    await say(user("track A"));
    await say(user("Which?"));
    expect(inputs[1]).toEqual([
      "c42",
      [...user("track A"), { role: "assistant", content: "Done." }, ...user("Which?")],
    ]);
    expect(lines()).toEqual(["user: track A", "assistant: ", "tool: ", "assistant: Done.", "user: Which?"]);
  });

  test("may be reworded by a prompt that still extends its last", async () => {
    const shout = (message: any) => ({ ...message, content: message.content.toUpperCase() });
    const prompt = (messages: any) => [...user("Rules"), ...messages.map(shout)];
    const { say, lines, harness } = desk({ flow: { input: chatInput, prompt }, script: ["a", "b", "c"] });
    await say(user("one"));
    await say(user("two"));
    const { runId } = await say(user("three"));
    expect(lines().join()).toBe("user: Rules,user: ONE,assistant: a,user: TWO,assistant: b,user: THREE");
    expect(await breaksOf(harness, runId)).toEqual([undefined]);
  });

  test("is sent as the prompt has it, with a break, where that does not extend its last", async () => {
    const flow = { input: chatInput, prompt: (messages: any) => messages.slice(-3) };
    const { say, lines, harness } = desk({ flow, script: ["a", "b", "c"] });
    await say(user("one"));
    await say(user("two"));
    const { runId } = await say(user("three"));
    expect([lines(), await breaksOf(harness, runId)]).toEqual([
      ["user: two", "assistant: b", "user: three"],
      ["prompt"],
    ]);
  });

  test.each([
    ["a list", chatInput, (messages: any) => messages],
    ["a field", z.object({ messages: chatInput, locale: z.string() }), (messages: any) => ({ messages, locale: "de" })],
  ])("as %s stores an attachment once", async (_, input, wrap) => {
    const { say, commits, seen } = desk({ flow: { input, prompt: (given: any) => given.messages ?? given } });
    const photo = "A".repeat(100_000);
    await say(
      wrap([
        { role: "user", content: [{ type: "file", mediaType: "image/png", data: `data:image/png;base64,${photo}` }] },
      ]),
    );
    await say(wrap(user("And now?")));
    expect(seen()).toContain(photo);
    expect(JSON.stringify(commits).split(photo)).toHaveLength(2);
  });
});

describe.each([
  ["a chat", chatInput, (text: string) => [{ role: "user", content: text }], (messages: any) => messages],
  ["a plain workflow", z.string(), String, (content: string) => [{ role: "user", content }]],
])("a system message in the prompt of %s", (_, input, given, messagesOf) => {
  const flowWith = (content: () => string) => ({
    input,
    prompt: (each: any) => [{ role: "system", content: content() }, ...messagesOf(each)],
  });

  test("is sent once, ahead of the thread, also when a run resumes", async () => {
    const { say, lines, harness, decide } = desk({ flow: flowWith(() => "Rules") });
    const { runId } = await say(given("refund A"));
    const second = await say(given("News?"));
    await decide(runId);
    await harness.wait(runId);
    expect([lines()[0], lines().filter((line) => line.startsWith("system"))]).toEqual([
      "system: Rules",
      ["system: Rules"],
    ]);
    expect(await breaksOf(harness, second.runId)).toEqual([undefined]);
  });

  test("may change, which is a break that loses nothing and stores nothing again", async () => {
    let hour = 0;
    const { say, lines, harness, seen, commits } = desk({ flow: flowWith(() => `It is ${++hour}`) });
    await say(given("track A1234"));
    commits.length = 0;
    const { runId } = await say(given("Which?"));
    expect([lines()[0], seen().includes("Z-A1234"), seen().includes("It is 1")]).toEqual([
      "system: It is 2",
      true,
      false,
    ]);
    expect([await breaksOf(harness, runId), JSON.stringify(commits).includes("A1234")]).toEqual([["system"], false]);
  });
});

test("the last of 500 turns writes and reads what the tenth does", async () => {
  const store = memoryStore();
  let read = 0;
  const counting =
    (call: any) =>
    async (...given: any[]) => {
      const found = await call(...given);
      read += JSON.stringify(found ?? "").length;
      return found;
    };
  const threads = { ...store.threads!, load: counting(store.threads!.load) };
  const { say, commits } = desk({
    store: { ...store, threads, payloads: counting(store.payloads) },
    flow: { input: chatInput },
  });
  const costs = [];
  for (let turn = 0; turn < 500; turn++) {
    [read, commits.length] = [0, 0];
    expect((await say([{ role: "user", content: `track A${1000 + turn}` }])).status).toBe("accepted");
    costs.push({ read, written: JSON.stringify(commits).length });
  }
  expect(costs[499]!.written / costs[9]!.written).toBeLessThan(1.1);
  expect(costs[499]!.read / costs[9]!.read).toBeLessThan(1.1);
});
