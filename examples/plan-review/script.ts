import { reply, type Script } from "pawl/testing";

/** Plays the model when there is no key. It would stop every idle server, until it is told to leave one out. */
export const script: Script = ({ text }) => {
  const idle = [...text.matchAll(/"name":"([^"]+)","idleDays":(\d+)/g)].filter(([, , days]) => Number(days) > 30);
  const stop = idle
    .filter(([, name]) => !text.includes(`Leave out ${name}`))
    .map(([, name, days]) => ({ name, why: `Idle for ${days} days` }));
  return reply.json({ stop });
};
