import { expect, test } from "vitest";
import { EXIT } from "../../cli/exit-codes.ts";
import { inProcess } from "./in-process.ts";
import { jsonLines, project, until } from "./project.ts";

const BATCH = ["run", "echo", "--batch", "in.jsonl", "--json"];

test("a killed batch resumes without running a finished line again, though lines were added around it", async () => {
  const { start, pawl, write, calls } = project();
  write("in.jsonl", jsonLines("a", "b", "a", "held", "c"));
  const killed = start([...BATCH, "--concurrency", "1"], { LEASE_MS: "1000" });
  await until(() => calls().includes("held"));
  killed.child.kill("SIGKILL");
  const before = (await killed.ended).rows;
  const made = calls().length;

  write("release", "");
  write("in.jsonl", jsonLines("new", "a", "b", "a", "held", "c", "a"));
  const { code, rows } = await pawl(...BATCH);
  expect(code).toBe(0);
  expect(rows.map(({ line, value }) => `${line} ${value}`).join()).toBe("1 new,2 a,3 b,4 a,5 held,6 c,7 a");
  expect(rows.slice(1, 4).map(({ runId }) => runId)).toEqual(before.map(({ runId }) => runId));
  expect(calls().slice(made).sort()).toEqual(["a", "c", "held", "new"]);
});

test("a bad line is reported with its number, and the others run", async () => {
  const { pawl, write } = project();
  const text = `\ufeff"a"\r\n\r\n{oops\r\n42\r\n"review"\r\n`;
  write("in.jsonl", Buffer.concat([Buffer.from(text), Buffer.from('"caf\xe9"\n"z"', "latin1")]));
  const { code, rows, stderr } = await pawl(...BATCH);
  expect(rows).toMatchObject([
    { line: 1, value: "a" },
    { line: 3, error: { message: expect.stringContaining("not valid JSON") } },
    { line: 4, status: "rejected", reason: { code: "invalid_input" } },
    { line: 5, status: "waiting" },
    { line: 6, error: { message: expect.stringContaining("not UTF-8") } },
    { line: 7, value: "z" },
  ]);
  expect(stderr).toContain("6 lines: 2 accepted, 2 unreadable, 1 rejected, 1 waiting.");
  expect(code).toBe(2);
});

test("a batch runs lines as they arrive, and an interrupt finishes those in flight", async () => {
  const { start, write, calls } = project();
  const { child, seen, ended } = start(["run", "echo", "--batch", "-", "--key", "piped", "--json"]);
  child.stdin.write(jsonLines("held", "b"));
  await until(() => calls().length === 2);
  child.kill("SIGINT");
  await until(() => seen.stderr.includes("Finishing"));
  write("release", "");
  const { code, rows } = await ended;
  expect([code, rows.map(({ value }) => value)]).toEqual([130, ["held", "b"]]);
});

test("a worker takes over a killed run, and drains on SIGTERM", async () => {
  const { start, pawl, write, calls } = inProcess();
  const killed = start(["run", "echo", "held"], { LEASE_MS: "1000" });
  await until(() => calls().length === 1);
  killed.child.kill("SIGKILL");

  const worker = start(["work", "--concurrency", "2"]);
  await until(() => calls().length === 2);
  worker.child.kill("SIGTERM");
  await until(() => worker.seen.stderr.includes("Finishing"));
  write("release", "");
  expect((await worker.ended).code).toBe(0);
  expect((await pawl("runs")).stdout).toMatch(/run_\w+ {2}echo +✓ accepted/);
  expect((await start(["work", "--once", "--json"]).ended).json).toEqual({ woken: 0, skipped: 0 });
});

test("a line is known again in another spelling, and a repeat of it is another line", async () => {
  const { pawl, write, path } = inProcess();
  async function runIdsOf(text: string) {
    write("in.jsonl", text);
    return (await pawl("run", "order", "--batch", path("in.jsonl"), "--json")).rows.map(({ runId }) => runId);
  }
  const clean = await runIdsOf('{"id":1,"b":2}\n{"id":1,"b":2}\n');
  expect(new Set(clean).size).toBe(2);
  expect(await runIdsOf('\ufeff{ "id": 1, "b": 2 }\r\n\r\n{"b":2,"id":1.0}')).toEqual(clean);
});

test("--retry-failed forks the lines that failed and no others, and `pawl fork` forks one run", async () => {
  const { pawl, write, calls, path } = inProcess();
  write("in.jsonl", jsonLines("a", "fail", "reject"));
  const batch = ["run", "echo", "--batch", path("in.jsonl"), "--json"];
  const { rows: before } = await pawl(...batch);
  const made = calls().length;
  const { rows, code } = await pawl(...batch, "--retry-failed");
  expect(rows).toMatchObject([before[0], { line: 2, status: "failed", forkOf: before[1].runId }, before[2]]);
  expect([new Set(calls().slice(made)), code]).toEqual([new Set(["fail"]), EXIT.failed]);

  const { stdout } = await pawl("fork", rows[1].runId, "--key", "again");
  expect(stdout).toContain(`a fork of ${rows[1].runId}`);
  expect((await pawl("fork", rows[1].runId, "--key", "again")).stdout).toBe(stdout);
  expect((await pawl("fork", rows[2].runId)).stderr).toContain("it was rejected (banned)");
});
