import { config } from "zod";

// The AI SDK's schemas would try `eval` as they load, which the content security policy forbids. So this comes first.
config({ jitless: true });
