import { expect, test } from "vitest";
import { inRepo, project } from "../cli/project.ts";

const config = inRepo("examples/invoice/pawl.config.ts");

test("the invoice example shows four paths on a model that it says is scripted, and can be run again", async () => {
  const { node, pawl } = project({ config });
  for (const _ of ["first", "again"]) {
    const { code, stdout, stderr } = await node([inRepo("examples/invoice/main.ts")]).ended;
    expect([code, stderr]).toEqual([0, ""]);
    const [model, ...runs] = stdout.split("\n\n").map((part) => part.split("\n").map((line) => line.trim()));
    expect(model[0]).toMatch(/^Model: scripted\./);
    expect(runs.slice(0, 4).map((lines) => lines.slice(1))).toEqual([
      ["model → ✓ checks", expect.stringMatching(/^accepted .*435\.90 EUR in 3/)],
      [
        "model → ✗ total_mismatch → repair",
        "model → ✓ checks",
        expect.stringMatching(/^accepted .*1,356\.30 GBP in 3/),
      ],
      ["model → review: large_amount → ✓ approved", expect.stringMatching(/^accepted .*22,310\.00 USD/)],
      [
        "model → ✗ citation_unsupported → repair",
        "model → ✗ citation_unsupported → fallback → ✓ checks",
        "degraded  TF-55120: 646.15",
        expect.stringContaining("Only the number and the total"),
      ],
    ]);
  }
  expect((await pawl("runs", "--json")).json).toHaveLength(8);
});

test("the command runs an invoice from a file, and explains its repair and its cost", async () => {
  const { pawl } = project({ config });
  const { json } = await pawl("run", "invoice", "--file", inRepo("examples/invoice/invoices/2-printing.txt"), "--json");
  expect(json.value.lines.map(({ cents }) => cents)).toEqual([124_000, 26_700, -15_070]);
  const { stdout } = await pawl("explain", json.runId);
  expect(stdout).toMatch(
    /✗ total_mismatch .*\s+│ The lines add up to 150700 cents[^]*Repair 1 of 2[^]*Model call 2 of 3[^]*Accepted/,
  );
  expect(stdout).toMatch(new RegExp(`tokens .* ${json.usage.inputTokens + json.usage.outputTokens} of 500,000`));
});
