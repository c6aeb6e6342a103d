import { fork } from "node:child_process";
import { once } from "node:events";
import { setTimeout } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { expect, onTestFinished, test } from "vitest";
import { chatReply, startProviderServer } from "../support/provider-server.ts";
import { eachSharedStore } from "../support/stores.ts";

const RUNS = 1_000;
const ROOM = 50;
/** Long enough for the provider, and not this machine, to be what the runs wait for. */
const CALL_MS = 400;
const STARTER = fileURLToPath(new URL("starter.ts", import.meta.url));

eachSharedStore(
  ({ fresh }) => {
    test.each([1, 4])(
      `${RUNS} runs from %i processes get through a provider that serves ${ROOM} at once`,
      async (processes) => {
        let out = 0;
        const provider = await startProviderServer(async () => {
          if (out >= ROOM) return { status: 429, body: { error: { message: "Too many requests at once." } } };
          out++;
          await setTimeout(CALL_MS);
          out--;
          return chatReply({ content: "Done." });
        });
        onTestFinished(() => provider.stop());
        const settings = JSON.stringify({ where: fresh(), baseURL: provider.baseURL, runs: RUNS / processes });
        const children = Array.from({ length: processes }, () =>
          fork(STARTER, [settings], { execArgv: ["--import", "tsx"] }),
        );
        onTestFinished(() => children.forEach((child) => child.kill("SIGKILL")));

        await Promise.all(children.map((child) => once(child, "message")));
        const answers = await Promise.all(children.map((child) => (child.send("go"), once(child, "message"))));
        expect(answers.flatMap(([statuses]) => statuses)).toEqual(Array(RUNS).fill("accepted"));
        expect(provider.requests.length, "The provider was never full.").toBeGreaterThan(RUNS);
        expect(provider.requests.length / RUNS).toBeLessThan(1.5);
      },
    );
  },
  ["redis"],
);
