import type { Detector } from "../detector.ts";
import { card } from "./card.ts";
import { email } from "./email.ts";
import { iban } from "./iban.ts";
import { ip } from "./ip.ts";
import { phone } from "./phone.ts";
import { ssn } from "./ssn.ts";

/** The surest come first: where two find the same span, the earlier one names it. */
export const builtInDetectors: readonly Detector[] = Object.freeze([email, iban, card, ip, ssn, phone]);
