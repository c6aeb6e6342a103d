#!/usr/bin/env node
import { runProgram } from "./program.ts";

const streams = [process.stdout, process.stderr];
for (const stream of streams)
  stream.on("error", (error: NodeJS.ErrnoException) => {
    // A reader such as `head` has seen enough. The runs in flight still deserve their end.
    if (error.code !== "EPIPE") throw error;
  });

await runProgram(process.argv.slice(2));

// A config may leave a pool or a timer of its own open, which would keep a finished command alive.
await Promise.all(streams.map((stream) => new Promise((flushed) => stream.write("", flushed))));
process.exit();
