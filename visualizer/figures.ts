// Amounts in words, the same on the page and in the terminal.

export const figure = (amount: number): string => amount.toLocaleString("en-US");

export const plural = (amount: number, noun: string): string => `${figure(amount)} ${noun}${amount === 1 ? "" : "s"}`;

const UNITS = Object.entries({ d: 86_400_000, h: 3_600_000, min: 60_000, s: 1_000 });

export function duration(spanMs: number): string {
  const [unit, unitMs] = UNITS.find(([, size]) => spanMs >= size) ?? ["ms", 1];
  return `${Number((spanMs / unitMs).toFixed(1))} ${unit}`;
}
