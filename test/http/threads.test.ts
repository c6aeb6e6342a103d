import { createAnthropic } from "@ai-sdk/anthropic";
import { createGroq } from "@ai-sdk/groq";
import { createMistral } from "@ai-sdk/mistral";
import { createOpenAI } from "@ai-sdk/openai";
import { manualClock } from "pawl/testing";
import { expect, test } from "vitest";
import { desk, user } from "./chat-desk.ts";
import { LOGINS } from "./site.ts";

async function talking(options?: Parameters<typeof desk>[0]) {
  const clock = manualClock();
  const shop = await desk({ ...options, harness: { clock, ...options?.harness } });
  async function say(text: string, { login = "user", id = "c", workflow = "chat" } = {}) {
    await clock.advance(1);
    return shop.send(login, `/chat/${workflow}`, { id, message: user(text, text) });
  }
  return { ...shop, say };
}

const wordsIn = ({ body }: { body: any }): string[] =>
  body.messages.map(({ parts }: any) => parts.map(({ text }: any) => text ?? "").join(""));

test("a message that is sent twice, or several times at once, is one turn", async () => {
  const { send, say, model } = await talking();
  const post = (sentAt: number) => send("user", "/chat/chat", { id: "c", message: user("m", "Hi"), sentAt });
  const replies = await Promise.all([1, 2, 3].map(post));
  await say("Next");
  replies.push(await post(4));
  expect(replies.map(({ text }) => text.includes("Hello there."))).toEqual([true, true, true, true]);
  expect([model.calls.length, wordsIn(await send("user", "/chat/chat/c")).length]).toEqual([2, 4]);
});

test("`{ id, message }` answers a question, and with `previousIds` does so once", async () => {
  const { send, say, harness } = await talking();
  await say("vague");
  await say("A1");
  const [{ runId }] = (await harness.runs.list()) as [any];
  await send("user", "/chat/chat", { id: "c", message: user("A1", "A1"), previousIds: [runId] });
  expect(wordsIn(await send("user", "/chat/chat/c"))).toEqual(["vague", "Which order?", "A1", "Hello there."]);
});

test("a workflow whose input is a string gets the words, and its model the earlier turns", async () => {
  const { send, say, model } = await talking();
  for (const text of ["One", "Two", "Two"]) await say(text, { workflow: "support" });
  expect(model.calls.map(({ text }) => text)).toEqual(["One", "One\n\nHello there.\n\nTwo"]);
  expect(wordsIn(await send("user", "/chat/support/c"))).toEqual(["One", "Hello there.", "Two", "Hello there."]);
});

test("a turn that the host's code began is in the chat, and can be edited", async () => {
  const { send, harness } = await talking();
  await harness.run("support", "One", { ...LOGINS.user, thread: "c" });
  const [{ id }] = (await send("user", "/chat/support/c")).body.messages;
  await send("user", "/chat/support", { id: "c", message: user(id, "Eins"), messageId: id });
  expect(wordsIn(await send("user", "/chat/support/c"))).toEqual(["Eins", "Hello there."]);
});

test("a chat is read in pages from the newest", async () => {
  const { send, say } = await talking();
  for (const text of ["1", "2", "3"]) await say(text);
  const newest = await send("user", "/chat/chat/c?limit=2");
  const older = await send("user", `/chat/chat/c?limit=2&before=${newest.body.before}`);
  expect([wordsIn(newest), wordsIn(older), older.body.before]).toEqual([
    ["2", "Hello there.", "3", "Hello there."],
    ["1", "Hello there."],
    undefined,
  ]);
  expect((await send("user", "/chat/chat/c?before=run_t0")).status).toBe(409);
});

test.each(["colleague", "outsider", "admin"])("%s has another chat under the same id", async (login) => {
  const { send, say, model } = await talking();
  await say("Secret");
  const [, { id }] = (await send("user", "/chat/chat/c")).body.messages;
  expect((await send(login, "/chat/chat/c")).body).toEqual({ messages: [] });
  const paths = ["/chat/chat/c/stream", `/chat/chat/c/changes?last=${id}`, "/threads/c/messages"];
  expect(await Promise.all(paths.map(async (path) => (await send(login, path)).status))).toEqual([204, 409, 404]);
  expect((await send(login, "/threads/c/messages?actor=user")).status).toBe(login === "admin" ? 200 : 404);
  await say("Hi", { login });
  expect(model.calls[1]?.text).toBe("Hi");
});

test("users list their own threads, and admins their tenant's", async () => {
  const { send, say } = await talking();
  for (const [login, id] of [
    ["user", "a"],
    ["colleague", "b"],
    ["user", "c"],
    ["outsider", "d"],
  ])
    await say("Hi", { login, id });
  const ids = async (login: string, query = "") =>
    (await send(login, `/threads${query}`)).body.threads.map(({ id }: any) => id);
  const [{ cursor }] = (await send("user", "/threads?limit=1")).body.threads;
  expect([await ids("user"), await ids("user", `?after=${encodeURIComponent(cursor)}`)]).toEqual([["c", "a"], ["a"]]);
  expect([await ids("admin"), await ids("admin", "?actor=colleague")]).toEqual([["c", "b", "a"], ["b"]]);
  expect(await ids("user", "?actor=colleague")).not.toContain("b");
});

test('what a prompt adds is shown only with the detail "everything"', async () => {
  const { send, say } = await talking({
    workflow: { prompt: (text: string) => `internal-note\n${text}` },
    handler: { detail: ({ actor }) => (actor === "admin" ? "everything" : "outcome") },
  });
  await say("please lookup", { workflow: "support" });
  const shown = await send("user", "/threads/c/messages");
  expect([wordsIn(shown)[0], shown.text.includes("internal-")]).toEqual(["please lookup", false]);
  expect((await send("user", "/threads/c/transcript")).status).toBe(403);
  expect((await send("admin", "/threads/c/transcript?actor=user")).text).toContain("internal-note");
});

test("an admin erases a thread, or all of a user's", async () => {
  const { send, say, harness } = await talking();
  for (const [login, id] of [
    ["user", "a"],
    ["user", "b"],
    ["colleague", "a"],
  ])
    await say("Hi", { login, id });
  for (const path of ["/threads/a/erase", "/erase"])
    expect((await send("user", path, { actor: "user" })).status).toBe(403);
  expect((await send("outsider", "/threads/a/erase", { actor: "user" })).status).toBe(404);
  expect((await send("admin", "/threads/a/erase", { actor: "user" })).body).toEqual({ erased: 1, live: [] });
  expect((await send("user", "/chat/chat/a")).body.messages).toEqual([]);
  expect((await send("admin", "/erase", { actor: "user" })).body).toEqual({ erased: 1, live: [] });
  expect([await harness.runs.list(), await harness.threads.list()]).toMatchObject([
    [{ actor: "colleague" }],
    [{ actor: "colleague" }],
  ]);
});

test("the turns of a workflow that is not exposed can't be read or erased", async () => {
  const { send, say, harness } = await talking({ handler: { workflows: ["chat"], detail: () => "everything" } });
  await say("Hi");
  for (const thread of ["c", "hidden"]) await harness.run("support", "Secret", { ...LOGINS.user, thread });
  expect((await send("user", "/threads")).body.threads).toMatchObject([{ id: "c" }]);
  for (const path of ["/chat/chat/c", "/threads/c/messages"])
    expect(wordsIn(await send("user", path))).toEqual(["Hi", "Hello there."]);
  const refused = [
    await send("user", "/threads/hidden/messages"),
    await send("admin", "/threads/hidden/erase", { actor: "user" }),
    await send("user", "/threads/c/transcript"),
    await send("admin", "/threads/c/erase", { actor: "user" }),
    await send("admin", "/erase", { actor: "user" }),
  ];
  expect([refused.map(({ status }) => status), (await harness.runs.list()).length]).toEqual([
    [404, 404, 403, 403, 403],
    3,
  ]);
});

const withFile = (url: string, mediaType: string) => ({
  id: "c",
  message: { id: "m", role: "user", parts: [{ type: "file", url, mediaType }] },
});

test.each([
  ["UTF-16", "text/plain", Buffer.from("\ufeffGröße", "utf16le")],
  ["Windows-1252", "text/csv", Buffer.from("Größe", "latin1")],
  ["no media type", "", Buffer.from("Größe")],
])("a text file with %s is read", async (_, mediaType, bytes) => {
  const { send, model } = await talking();
  await send("user", "/chat/chat", withFile(`data:${mediaType};base64,${bytes.toString("base64")}`, mediaType));
  expect(model.calls[0]?.text).toContain("\nGröße\n");
});

test.each([
  ["OpenAI", (options: object) => createOpenAI(options)("gpt-4o")],
  ["OpenAI's chat", (options: object) => createOpenAI(options).chat("gpt-4o")],
  ["Anthropic", (options: object) => createAnthropic(options)("claude-sonnet-4-5")],
  ["Groq", (options: object) => createGroq(options)("llama-3.3-70b-versatile")],
  ["Mistral", (options: object) => createMistral(options)("mistral-large-latest")],
])("the package for %s sends a text file", async (_, modelWith) => {
  const bodies: string[] = [];
  const fetch = async (_url: unknown, { body }: { body: string }) => (
    bodies.push(body), new Response("{}", { status: 400 })
  );
  const { send } = await talking({ harness: { model: modelWith({ apiKey: "none", fetch }) } });
  await send("user", "/chat/chat", withFile("data:text/csv,order%2CA-17", "text/csv"));
  expect(bodies[0]).toContain("order,A-17");
});

test("only a chat's files may pass maxBodyBytes", async () => {
  const { send } = await talking({ handler: { maxBodyBytes: 1_000, maxChatBytes: 5_000 } });
  const photo = (length: number) => withFile(`data:image/png;base64,${"A".repeat(length)}`, "image/png");
  const replies = [
    await send("user", "/chat/chat", photo(4_000)),
    await send("user", "/chat/chat", photo(5_000)),
    await send("user", "/chat/chat", { id: "c", message: user("n", `data:${"A".repeat(1_000)}`) }),
    await send("user", "/workflows/support/runs", { input: photo(4_000) }),
  ];
  expect(replies.map(({ status }) => status)).toEqual([200, 413, 413, 413]);
});

test("the OpenAPI document has the chat's and the threads' paths", async () => {
  const { paths } = (await (await talking()).send("user", "/openapi.json")).body;
  expect(
    Object.keys(paths["/chat/{workflow}"].post.requestBody.content["application/json"].schema.properties),
  ).toContain("message");
  expect(Object.keys(paths)).toEqual(
    expect.arrayContaining(["/chat/{workflow}/{id}", "/threads", "/threads/{id}/erase", "/erase"]),
  );
});
