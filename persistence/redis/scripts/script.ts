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
  return named(`${FIRST_LINES[kind]}\n${source}`);
}

/** Gives a function that puts some Lua before a script's own. The prelude's locals end with it. */
export function withPrelude(prelude: string): (body: Script) => Script {
  const made = new WeakMap<Script, Script>();
  return (body) => {
    const whole = made.get(body) ?? named(body.lua.replace("\n", () => `\ndo ${prelude}\nend\n`));
    made.set(body, whole);
    return whole;
  };
}

function named(lua: string): Script {
  return { name: `pawl${createHash("sha1").update(lua).digest("hex")}`, lua };
}
