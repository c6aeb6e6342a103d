import { type Errand, runErrand } from "./errands.ts";
import { openShop, type ShopSettings } from "./shop.ts";

const settings: ShopSettings = JSON.parse(process.argv[2]!);
const { harness } = openShop(settings, (error) => process.send!({ error }));
harness.work({ concurrency: 16, perTenant: settings.where.kind === "sqlite" ? undefined : 8 });
process.on("message", ({ id, errand }: { id: number; errand: Errand }) => {
  runErrand(harness, errand).then(
    (result) => process.send!({ id, result }),
    ({ code, message }) => process.send!({ id, error: `${code}: ${message}` }),
  );
});
process.send!({});
process.once("disconnect", () => process.exit(1));
