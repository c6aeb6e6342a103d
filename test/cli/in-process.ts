import { PassThrough } from "node:stream";
import { vi } from "vitest";
import { runProgram } from "../../cli/program.ts";
import { fixtureHarness } from "./fixture.ts";
import { outcome, project } from "./project.ts";

// A module is imported once for each process, and each command needs a harness of its own.
vi.mock("../../cli/config.ts", async (original) => ({
  ...(await original()),
  async withHarness(command, use) {
    const harness = fixtureHarness(command.optsWithGlobals().config);
    return use(harness).finally(() => harness.close());
  },
}));

/** A project whose `pawl` and `pipe` spare the start of a process. `type` is `pipe` on a terminal. */
export function inProcess() {
  const made = project();

  async function run(isTTY: boolean, input: string, args: string[]) {
    const seen = { stdout: "", stderr: "" };
    const sink = (name: string) => new PassThrough().on("data", (text) => (seen[name] += text));
    const streams = {
      stdin: Object.assign(new PassThrough().end(input), { isTTY }),
      stdout: sink("stdout"),
      stderr: Object.assign(sink("stderr"), { isTTY }),
    };
    const spies = Object.entries(streams).map(([name, stream]) =>
      vi.spyOn(process as any, name, "get").mockReturnValue(stream),
    );
    const { console } = globalThis;
    try {
      await runProgram(["--config", made.path("."), ...args]);
      await new Promise(setImmediate);
      return outcome(Number(process.exitCode ?? 0), seen);
    } finally {
      for (const spy of spies) spy.mockRestore();
      globalThis.console = console;
      process.exitCode = undefined;
    }
  }

  return {
    ...made,
    pawl: (...args: string[]) => run(false, "", args),
    pipe: (input: string, ...args: string[]) => run(false, input, args),
    type: (input: string, ...args: string[]) => run(true, input, args),
  };
}
