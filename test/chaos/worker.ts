import { type ChatTurn, sendTurn } from "./chat-shop.ts";
import { openShop, type ShopSettings } from "./shop.ts";

const settings: ShopSettings = JSON.parse(process.argv[2]!);
const { harness } = openShop(settings, (error) => process.send!({ error }));
harness.work({ concurrency: 16, perTenant: settings.where.kind === "sqlite" ? undefined : 8 });
process.on("message", ({ id, turn }: { id: number; turn: ChatTurn }) => {
  sendTurn(harness, turn).then(
    (runId) => process.send!({ id, runId }),
    ({ code, message }) => process.send!({ id, error: `${code}: ${message}` }),
  );
});
process.send!({});
process.once("disconnect", () => process.exit(1));
