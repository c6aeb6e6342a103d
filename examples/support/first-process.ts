import { printEffects, takeTicket } from "./desk.ts";
import harness from "./pawl.config.ts";

const [tenant = "shop"] = process.argv.slice(2);
const TICKETS = ["A-1042", "A-1042", "A-1043", "A-1044", "A-1045", "A-1046", "A-2001", "A-3001"];

console.log(`\nProcess ${process.pid} takes ${TICKETS.length} tickets, and each asks for a refund.`);
for (const orderId of TICKETS) await takeTicket(tenant, orderId);
printEffects();

// Listening keeps this process alive until main.ts kills it.
process.on("disconnect", () => void harness.close());
process.send?.("done");
