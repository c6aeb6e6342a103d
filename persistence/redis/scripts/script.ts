import { createHash } from "node:crypto";

export interface Script {
  /** Of the command on the client. It follows the source, so two versions of Pawl can share a client. */
  name: string;
  lua: string;
}

// The first line makes a server that is out of memory refuse a whole script, where it would otherwise stop midway.
// Erasing is how memory is freed, so that stays allowed.
const FIRST_LINES = { read: "#!lua flags=no-writes", write: "#!lua", erase: "#!lua flags=allow-oom" };

export function script(kind: keyof typeof FIRST_LINES, source: string): Script {
  const lua = `${FIRST_LINES[kind]}\n${source}`;
  return { name: `pawl${createHash("sha1").update(lua).digest("hex")}`, lua };
}
