import { workflow } from "pawl";
import { z } from "zod";

export const version1 = workflow({
  id: "greet",
  input: z.string(),
  prompt: (name) => `Hello ${name}`,
  checks: (check) => [check.policy("needs_review", () => false, { onFail: "review" })],
});

export const migrating = (from1?: (name: string) => { name: string }) =>
  workflow({
    id: "greet",
    version: 2,
    migrations: from1 && { 1: from1 },
    input: z.object({ name: z.string() }),
    prompt: ({ name }) => `Welcome ${name}`,
    checks: (check) => [check.policy("needs_review", () => false, { onFail: "review" })],
  });

export const version2 = migrating();

/** The first version with another check, under the same number. */
export const stricter = workflow({
  id: "greet",
  input: z.string(),
  prompt: (name) => `Hello ${name}`,
  checks: (check) => [check.review("second_look")],
});
