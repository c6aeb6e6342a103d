import { existsSync, mkdirSync, readFileSync, symlinkSync } from "node:fs";
import { expect, test } from "vitest";
import { inRepo, project } from "./project.ts";

function userProject(manifest = {}) {
  const made = project({ config: false });
  made.write("package.json", JSON.stringify(manifest));
  mkdirSync(made.path("node_modules"));
  symlinkSync(inRepo("node_modules/zod"), made.path("node_modules/zod"));
  return made;
}

test.for([{}, { type: "module" }])(
  "the starter runs at once, with top-level await, in a project of %j",
  async (manifest) => {
    const { pawl, path, write } = userProject(manifest);
    expect((await pawl("init")).stdout).toContain("The model is scripted");
    const lingering = "await Promise.resolve(); setInterval(() => {}, 1000);";
    write("pawl.config.ts", readFileSync(path("pawl.config.ts"), "utf8") + lingering);
    const ran = await pawl("run", "triage", "I was charged twice", "--json");
    expect([ran.code, ran.json.value.team]).toEqual([0, "billing"]);
  },
);

test("the starter keeps its runs beside its config, wherever the command is run", async () => {
  const { pawl, path } = userProject();
  await pawl("init", "--config", "app/pawl.config.ts");
  expect((await pawl("run", "triage", "Refund me", "--config", "app/pawl.config.ts")).code).toBe(0);
  expect([existsSync(path("app/pawl.db")), existsSync(path("pawl.db"))]).toEqual([true, false]);
});

test("init writes nothing if one of its files exists", async () => {
  const { pawl, path, write } = userProject();
  write("triage.workflow.ts", "mine");
  expect(await pawl("init")).toMatchObject({ code: 2, stderr: expect.stringContaining("triage.workflow.ts already") });
  expect([readFileSync(path("triage.workflow.ts"), "utf8"), existsSync(path("pawl.config.ts"))]).toEqual([
    "mine",
    false,
  ]);
});

test.for([
  ["missing", undefined, /There is no .*pawl\.config\.ts\. Write one with `pawl init`/],
  ["without a harness", "export const harness = 1;", /export default createHarness/],
  ["with bad syntax", "\nexport default {;", /could not be loaded[^]*pawl\.config\.ts:2:/],
  ["that throws", "\n\nthrow new Error('No key.');", /could not be loaded\.\s+No key\.\s+at .*pawl\.config\.ts:3:/],
] as const)("a config %s is named, with the cause", async ([, source, message]) => {
  const { pawl, write } = userProject();
  if (source) write("pawl.config.ts", source);
  expect(await pawl("runs")).toMatchObject({ code: 1, stdout: "", stderr: expect.stringMatching(message) });
});

test("an error of another copy of Pawl keeps its code", async () => {
  const { pawl, write } = userProject();
  write("pawl.config.ts", `throw Object.assign(new Error("Unsafe."), { name: "PawlError", code: "store_unsafe" });`);
  expect((await pawl("runs", "--json")).json.error.code).toBe("store_unsafe");
});
