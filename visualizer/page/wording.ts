import { duration } from "../figures.ts";

export { duration, figure, plural } from "../figures.ts";

export const between = (from: string, to: string): string => duration(Date.parse(to) - Date.parse(from));

const moments = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "medium" });

export const moment = (iso: string): string => moments.format(new Date(iso));
