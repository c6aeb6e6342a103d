// For Pawl and the AI SDK, which load the repository's zod. By its bare name, the peers' would load as a second copy.
import { z } from "../../node_modules/zod/index.js";

export const schema = {
  ticket: z.object({ id: z.number(), topic: z.string(), text: z.string() }),
  answer: z.object({ ticketId: z.number(), reply: z.string() }),
  lookup: z.object({ page: z.number() }),
};
