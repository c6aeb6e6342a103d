// Stands in for a publisher of market reports. The figures are made up.

export const reports = [
  { town: "Leeds", title: "Bread in Leeds", dollars: 240, text: "Leeds has 12 bakeries, and room for 3 more." },
  { town: "York", title: "Bread in York", dollars: 180, text: "York has 19 bakeries, and room for no more." },
];

/** The titles that this process has paid for. */
export const purchases: string[] = [];

export function buy({ title, text }: (typeof reports)[number]): { text: string } {
  purchases.push(title);
  return { text };
}
