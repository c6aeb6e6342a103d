import { expect, onTestFinished, test } from "vitest";
import { startProviderServer } from "../support/provider-server.ts";
import { runScript } from "./support-processes.ts";

const MAIN = "examples/embedded/main.ts";

test("the restored parent gets the outcome, and the model is called once", async () => {
  expect(await runScript(MAIN, [])).toMatch(/is restored.*Sent: "We are sorry.*ended in "sent". Model calls: 1/s);
});

test("a run that fails before its review takes the parent to its other ending", async () => {
  const provider = await startProviderServer(() => ({ status: 401 }));
  onTestFinished(provider.stop);
  const output = await runScript(MAIN, [], { PAWL_BASE_URL: provider.baseURL });
  expect(output).toMatch(/Escalated: failed.*ended in "escalated"/s);
  expect(output).not.toContain("waits for an editor");
});
