import { openShop } from "./shop.ts";

const { harness } = openShop(JSON.parse(process.argv[2]!), (error) => process.send!({ error }));
harness.work({ concurrency: 16, perTenant: 8 });
process.send!({});
process.once("disconnect", () => process.exit(1));
