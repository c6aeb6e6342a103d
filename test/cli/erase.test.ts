import { expect, test } from "vitest";
import { inProcess } from "./in-process.ts";

const OWNERS = ["acme/ada", "acme/bob", "other/ada", "/ada"];

/** Each owner has a thread "c1" of one turn, and a run outside it. */
async function populated() {
  const made = inProcess();
  for (const [tenant, actor] of OWNERS.map((owner) => owner.split("/"))) {
    const owner = [...(tenant ? ["--tenant", tenant] : []), "--actor", actor];
    await made.pawl("run", "chat", "hello", "--thread", "c1", ...owner);
    await made.pawl("run", "echo", "hello", ...owner);
  }
  const ownersOf = async (...list: string[]) =>
    (await made.pawl(...list, "--json")).json.map(({ tenant = "", actor }) => `${tenant}/${actor}`).sort();
  const gone = async (...list: string[]) => {
    const left = await ownersOf(...list);
    return OWNERS.filter((owner) => !left.includes(owner));
  };
  return {
    ...made,
    gone: async () => ({ threads: await gone("threads"), runs: await gone("runs", "--workflow", "echo") }),
  };
}

test.each([
  ["thread c1 --tenant acme --actor ada", 1, ["acme/ada"], []],
  ["thread c1 --tenant acme", 0, [], []],
  ["actor ada --tenant acme", 2, ["acme/ada"], ["acme/ada"]],
  ["actor ada", 2, ["/ada"], ["/ada"]],
  ["tenant acme", 4, ["acme/ada", "acme/bob"], ["acme/ada", "acme/bob"]],
])("erase %s takes that and no more", async (target, erased, threads, runs) => {
  const { pawl, gone } = await populated();
  expect(await pawl("erase", ...target.split(" "), "--yes", "--json")).toMatchObject({
    code: 0,
    json: { erased, live: [] },
  });
  expect(await gone()).toEqual({ threads, runs });
});

test("a command that is unconfirmed, or has lost a word, erases nothing", async () => {
  const { pawl, pipe, gone } = await populated();
  expect(await pipe("acme\n", "erase", "tenant", "acme")).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/all of its actors[^]*--yes/),
  });
  for (const args of [
    ["--tenant", "acme"],
    ["run", "--tenant", "acme"],
    ["actor", "--tenant", "acme"],
    ["actor", "", "--tenant", "acme"],
    ["actor", "ada", "--tenant", ""],
    ["thread", "--tenant", "acme", "--actor", "ada"],
    ["tenant", "acme", "--actor", "ada"],
    ["tenant", "acme", "ada"],
  ])
    expect([args, (await pawl("erase", ...args, "--yes")).code]).toEqual([args, 2]);
  expect(await gone()).toEqual({ threads: [], runs: [] });
});

test("on a terminal it takes a yes, and for a tenant its id", async () => {
  const { type, gone } = await populated();
  const actor = ["erase", "actor", "ada", "--tenant", "other"];
  for (const typed of ["\n", "no\n", ""])
    expect(await type(typed, ...actor)).toMatchObject({
      code: 9,
      stderr: expect.stringContaining('tenant "other" and actor "ada"'),
    });
  expect((await type("y\n", "erase", "tenant", "acme")).code).toBe(9);
  expect(await gone()).toEqual({ threads: [], runs: [] });
  expect(await type("y\n", ...actor)).toMatchObject({ code: 0, stdout: "Erased 2 runs.\n" });
  expect((await type("acme\n", "erase", "tenant", "acme")).code).toBe(0);
  expect((await gone()).threads).toEqual(["acme/ada", "acme/bob", "other/ada"]);
});

test("a run that has not ended is left and named, until it is cancelled", async () => {
  const { pawl } = inProcess();
  const { runId } = (await pawl("run", "support", "A1", "--thread", "c1", "--actor", "ada", "--json")).json;
  for (const target of [
    ["run", runId],
    ["thread", "c1", "--actor", "ada"],
    ["actor", "ada"],
  ])
    expect(await pawl("erase", ...target, "--yes")).toMatchObject({
      code: 9,
      stdout: expect.stringContaining(`cancel ${runId}`),
    });
  await pawl("cancel", runId);
  expect(await pawl("erase", "run", runId, "--yes")).toMatchObject({ code: 0, stdout: "Erased 1 run.\n" });
  expect((await pawl("threads", "c1", "--actor", "ada", "--json")).json).toEqual([]);
  expect((await pawl("erase", "run", runId, "--yes")).code).toBe(1);
});
