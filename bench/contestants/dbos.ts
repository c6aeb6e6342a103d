import { DBOS } from "@dbos-inc/dbos-sdk";
import type { Answer, Contestant, StoreSetup, Ticket } from "../workloads.ts";
import { attempt, prepare, schema } from "./by-hand.ts";
import { poolFor } from "./postgres-pool.ts";

const w = DBOS.registerWorkflow(
  async (ticket: Ticket): Promise<Answer> => {
    const messages = await DBOS.runStep(async () => prepare(schema.ticket.parse(ticket)), { name: "prepare" });
    for (;;) {
      const { answer, repair } = await DBOS.runStep(() => attempt(ticket, messages), { name: "attempt" });
      if (answer) return answer;
      messages.push(...repair);
    }
  },
  { name: "w" },
);

export async function open({ address }: StoreSetup): Promise<Contestant> {
  DBOS.setConfig({
    name: "bench",
    systemDatabaseUrl: address,
    systemDatabasePool: poolFor(address),
    runAdminServer: false,
    logLevel: "error",
  });
  await DBOS.launch();
  return { w: (ticket) => w(ticket), close: () => DBOS.shutdown() };
}
