import { expect, test } from "vitest";
import { manualClock } from "../../integrations/testing/manual-clock.ts";
import { createBreakers } from "../../transport/gates/breaker.ts";
import { FREE } from "./call.ts";

const acme = { provider: "openai", model: "gpt", credential: "acme" };
const failed = (code): any => ({ ok: false, failure: { code, message: "" }, usage: FREE });
const success: any = { ok: true, reply: { content: [] }, usage: FREE };

function after(...outcomes) {
  const clock = manualClock();
  const breakers = createBreakers({ failures: 2, coolDownMs: 1_000, clock });
  for (const outcome of outcomes) breakers.record(acme, outcome);
  return { clock, breakers };
}
const opened = () => after(failed("provider_unavailable"), failed("provider_unauthorized"));

test("failures in a row open it, for that credential alone", () => {
  const { breakers } = opened();
  expect([breakers.admit(acme), breakers.admit({ ...acme, credential: "other" })]).toEqual([false, true]);
  expect(breakers.list()).toMatchObject([
    { ...acme, state: "open", failures: 2, lastFailure: "provider_unauthorized" },
  ]);
});

test("a success starts the count again, and a bad request or reply doesn't count", () => {
  expect(after(failed("rate_limited"), success, failed("rate_limited")).breakers.admit(acme)).toBe(true);
  const harmless = ["provider_rejected", "request_too_large", "call_aborted", "reply_cut_off", "model_refused"];
  for (const code of harmless) expect(after(failed(code), failed(code)).breakers.list()).toEqual([]);
});

test("one probe goes after the cool-down: its failure reopens, and its success leaves nothing", async () => {
  const { breakers, clock } = opened();
  await clock.advance(1_000);
  expect([breakers.admit(acme), breakers.admit(acme)]).toEqual([true, false]);
  breakers.record(acme, failed("model_timeout"));
  await clock.advance(999);
  expect(breakers.admit(acme)).toBe(false);
  await clock.advance(1);
  expect(breakers.admit(acme)).toBe(true);
  breakers.record(acme, success);
  expect(breakers.list()).toEqual([]);
});

test("a probe that is not made, or never reports, makes way for another", async () => {
  const { breakers, clock } = opened();
  await clock.advance(1_000);
  breakers.admit(acme);
  breakers.record(acme, undefined);
  expect([breakers.admit(acme), breakers.admit(acme)]).toEqual([true, false]);
  await clock.advance(1_000);
  expect(breakers.admit(acme)).toBe(true);
});

test("a straggler's success doesn't close it, and a matching reset does", () => {
  const { breakers } = opened();
  breakers.record(acme, success);
  breakers.reset({ credential: "other" });
  expect(breakers.admit(acme)).toBe(false);
  breakers.reset({ provider: "openai" });
  expect(breakers.admit(acme)).toBe(true);
});
