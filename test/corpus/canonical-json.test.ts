// The RFC 8785 vectors of cyberphone/json-canonicalization (Apache-2.0).

import { createHash } from "node:crypto";
import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { identityOf } from "../../base/digest.ts";
import { corpusFolder } from "./folder.ts";

const folder = join(corpusFolder(), "canonical-json");

test.each(readdirSync(join(folder, "input")))("the identity of %s is the hash of its canonical bytes", (name) => {
  const value = JSON.parse(readFileSync(join(folder, "input", name), "utf8"));
  const hash = createHash("sha256").update(readFileSync(join(folder, "output", name)));
  expect(identityOf(value)).toBe(hash.digest().subarray(0, 12).toString("base64url"));
});
