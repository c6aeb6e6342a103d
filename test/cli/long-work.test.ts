import { expect, onTestFinished, test, vi } from "vitest";
import { longWork, tokens } from "../visualizer/long-work.ts";
import { extraWorkflows } from "./fixture.ts";
import { inProcess } from "./in-process.ts";
import { jsonLines } from "./project.ts";

extraWorkflows.push(...longWork);

const JOB = '{"job":"A film"}';
const FILM = '{"url":"film.mp4"}';

/** The words of the command that follows "Next:". */
const suggested = (stdout: string, verb: string) =>
  stdout
    .match(new RegExp(`Next: .* (${verb} .*)`))[1]
    .split(" ")
    .map((word) => word.replace(/^['"]…['"]$/, "…"));

/** A lead whose one child waits for approval, and whose other for a completion. */
async function withLead() {
  const made = inProcess();
  const started = await made.pawl("run", "lead", JOB);
  const runId = started.stdout.match(/run_\w+/)[0];
  const [payer, renderer] = (await made.pawl("explain", runId, "--json")).json.tree.children.map((run) => run.runId);
  async function approve() {
    const [{ id, digest }] = (await made.pawl("approvals", "--json")).json;
    return made.pawl("approve", id, `--digest=${digest}`, "--role", "manager", "--reviewer", "u2");
  }
  return { ...made, started, runId, payer, renderer, approve, token: tokens.at(-1) };
}

test("a tree's waits are told with their next commands, and each command carries the root on", async () => {
  const { pawl, started, runId, payer, renderer, approve, token } = await withLead();
  expect(started.code).toBe(4);
  expect(started.stdout).toContain(`Needs approval in child run ${payer}.`);
  expect(started.stdout).toContain(`Needs the outcome of a call in child run ${renderer}, until`);
  expect(started.stdout).toContain(String.raw`render {"job":"<b>bold</b>\u001b[2J"}`);
  expect(started.stdout).not.toContain(token);

  const inbox = await pawl(...suggested(started.stdout, "approvals"));
  expect(inbox.stdout).toContain("workflow lead › payer");
  expect(inbox.stdout).toContain(`under lead ${runId}, call c1`);
  expect(await approve()).toMatchObject({
    code: 4,
    stdout: expect.stringMatching(`^… waiting  ${runId}\n  Needs the outcome`),
  });
  const ended = await pawl("complete", token, "--output", FILM, "--json");
  expect(ended).toMatchObject({ code: 0, json: { runId, status: "accepted", value: `Heard Heard ${FILM}` } });
});

test("each answer to a completion has its own message and code, and none repeats the token", async () => {
  const { pawl, token } = await withLead();
  const answers = [
    await pawl("complete", token, "--output", '{"url":1}', "--json"),
    await pawl(
      "complete",
      `${token.slice(0, -4)}${token.endsWith("0000") ? "1111" : "0000"}`,
      "--output",
      FILM,
      "--json",
    ),
    await pawl("complete", token, "--output", FILM, "--json"),
    await pawl("complete", token, "--error", "No camera.", "--json"),
  ];
  const second = await withLead();
  await second.pawl("cancel", second.runId);
  answers.push(await second.pawl("complete", second.token, "--output", FILM, "--json"));
  expect(answers.map(({ code, json }) => [code, json.error?.code ?? json.status])).toEqual([
    [2, "invalid"],
    [1, "not_found"],
    [4, "waiting"],
    [9, "already_completed"],
    [9, "expired"],
  ]);
  expect(answers[0].stderr).toMatch(/still pending\.\n  url: /);
  expect(new Set(answers.map(({ stderr }) => stderr)).size).toBe(5);
  expect(answers.map(({ stdout, stderr }) => stdout + stderr).join()).not.toContain("pawlcb_");
});

test("the token and the outcome may each come by another way", async () => {
  onTestFinished(() => void vi.unstubAllEnvs());
  const { pawl, pipe, write, path } = inProcess();
  write("film.json", FILM);
  const ways = [
    (token) => pawl("complete", token, "--file", path("film.json"), "--json"),
    (token) => pipe(`${token}\n`, "complete", "-", "--output", FILM, "--json"),
    (token) => (vi.stubEnv("PAWL_TOKEN", token), pipe(FILM, "complete", "--json")),
    (token) => pawl("complete", token, "--error", "No camera.", "--json"),
  ];
  const values = [];
  for (const way of ways) {
    const [, token] = suggested((await pawl("run", "picker", JOB)).stdout, "complete");
    values.push((await way(token)).json.value);
  }
  expect(values).toEqual([...Array(3).fill(`Heard ${FILM}`), expect.stringContaining("No camera.")]);
});

test("a completion that can't be read is bad usage, and the call stays pending", async () => {
  const { pawl, pipe, type, token } = await withLead();
  const attempts = [
    [await pawl("complete", "--output", FILM), "There is no token"],
    [await type("", "complete", token), "There is no outcome"],
    [await pipe(token, "complete", "-"), "can't hold both"],
    [await pawl("complete", token, "--output", "{"), "not valid JSON"],
    [await pawl("complete", token, "--output", FILM, "--error", "No."), "cannot be used with"],
    [await pawl("complete", token, "--error", ""), "can't be empty"],
  ] as const;
  for (const [attempt, words] of attempts)
    expect(attempt).toMatchObject({ code: 2, stderr: expect.stringContaining(words) });
  expect((await pawl("complete", token, "--output", FILM)).stderr).toContain("The outcome is stored.");
});

test("a child's question is answered by the command that is suggested", async () => {
  const { pawl } = inProcess();
  const { stdout } = await pawl("run", "curious", JOB);
  expect(stdout).toMatch(/Needs an answer in child run run_\w+_k\w+:\n {4}Which one\?/);
  expect((await pawl(...suggested(stdout, "answer"), "--json")).json).toMatchObject({
    workflow: "curious",
    status: "accepted",
  });
});

test("a steer reaches the model, is told by explain, and is too late once the run has ended", async () => {
  const { pawl } = inProcess();
  const { runId } = (await pawl("run", "payer", JOB, "--json")).json;
  expect(await pawl("steer", runId, " ")).toMatchObject({ code: 2 });
  expect(await pawl("steer", runId, "Pay nothing.", "--json")).toMatchObject({
    code: 0,
    json: { value: expect.stringContaining("Pay nothing."), denials: [{ code: "steered" }], receipts: [] },
  });
  expect((await pawl("explain", runId)).stdout).toMatch(/Steered\n +│ Pay nothing\./);
  expect(await pawl("steer", runId, "Again.", "--json")).toMatchObject({
    code: 9,
    json: { error: { code: "too_late" } },
  });
});

test("explain shows the whole tree from any run of it, and the list marks children", async () => {
  const { pawl, runId, payer, renderer } = await withLead();
  const squeezed = async (...args: string[]) => (await pawl(...args)).stdout.replace(/ +/g, " ");
  const root = await squeezed("explain", runId);
  expect(root).toContain(`Child run payer started ${payer}, c1`);
  expect(root).toContain("share: model calls 3 ·");
  expect(root).toMatch(/▸ lead … waiting 3 of 20 .*\n payer … waiting 1 of 3 .*\n renderer … waiting 1 of 4 /);
  const child = await squeezed("explain", renderer);
  expect(child).toContain(`child of lead ${runId}, call c2`);
  expect(child).toMatch(/Tool render is pending[^]*Waiting for pending calls[^]*\n lead … [^]*▸ renderer/);
  expect((await squeezed("runs")).match(/\w+ \(child\)/g).sort()).toEqual(["payer (child)", "renderer (child)"]);
  expect(await squeezed("explain", (await pawl("run", "echo", "hi", "--json")).json.runId)).not.toContain("Tree");
});

test("a cancelled root stops its children, and a cancelled child leaves its root going", async () => {
  const whole = await withLead();
  expect(await whole.pawl("cancel", whole.runId)).toMatchObject({ code: 0 });
  expect((await whole.pawl("explain", whole.runId)).stdout).toMatch(
    /Stopping its child runs[^]*was not accepted[^]*Cancelled/,
  );

  const part = await withLead();
  await part.approve();
  const { code, stdout, stderr } = await part.pawl("cancel", part.renderer);
  expect([code, stdout, stderr]).toEqual([
    0,
    expect.stringContaining(`cancelled  ${part.renderer}`),
    expect.stringContaining(`accepted  ${part.runId}`),
  ]);
});

test("explain tells of a compaction", async () => {
  const { pawl } = inProcess();
  const { runId } = (await pawl("run", "reader", JOB, "--json")).json;
  expect((await pawl("explain", runId)).stdout).toMatch(
    /Compacted: old tool results left out[^]*compactions .* of 100/,
  );
});

test("a batch of trees waits, and resumes without starting a child again", async () => {
  const { pawl, write, path } = inProcess();
  // A batch leaves its handlers to the end of its process.
  onTestFinished(() => ["SIGINT", "SIGTERM"].forEach((name) => process.removeAllListeners(name)));
  write("jobs.jsonl", jsonLines({ job: "One" }, { job: "Two" }));
  const batch = (id: string, ...more: string[]) =>
    pawl("run", id, "--batch", path("jobs.jsonl"), "--concurrency", "1", ...more);
  expect(await batch("picker")).toMatchObject({ code: 4, stdout: expect.stringContaining("on completion of pick") });

  tokens.length = 0;
  expect(await batch("lead")).toMatchObject({ code: 4, stderr: "2 lines: 2 waiting.\n" });
  await pawl("complete", tokens[0], "--output", FILM);
  const { rows } = await batch("lead", "--json");
  expect([rows.map(({ pending = [] }) => pending.length), tokens.length]).toEqual([[0, 1], 2]);
});
