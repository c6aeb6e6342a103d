import type { Child, RunContext } from "../run/record.ts";
import { sharesFor } from "../run/shares.ts";
import type { Edge, Lending } from "./graph.ts";
import { SHARED, type SharedLine, type Units } from "./lines.ts";

// A tree is checked one workflow at a time. In its parent's graph a child spends nothing, and a search puts its spending
// back on the edge that starts it: any amount of one line, up to the most that the child's own check allows for its share.
//
// The amounts here never fall short of what real children can spend. worst-case.ts then looks for a run that reaches them.

export type Amounts = Record<SharedLine, number>;

/** The most of a line that a child and its descendants can spend of this share. */
export type MostOf = (child: Child, line: SharedLine, share: Partial<Amounts>) => number;

export function plus(a: Units, b: Units): Units {
  const sum = { ...a };
  for (const line of SHARED) if (b[line]) sum[line] = (sum[line] ?? 0) + b[line];
  return sum;
}

/** The shares that the chart gives to the children of this edge and `more` others, where so much was left before it. */
export function sharesOn({ spends, loan }: Edge, left: Amounts, more: number, children: Child[]): Partial<Amounts>[] {
  const spent = plus(spends, { toolCalls: more });
  const account = { limits: left, spent } as RunContext;
  return sharesFor(account, children, loan?.kept ?? {});
}

/** What a child gets if its siblings take nothing from it. */
function shareAtBest(edge: Edge, left: Amounts, more: number, child: Child): Partial<Amounts> {
  const count = (edge.loan?.started.length ?? 0) + more;
  const [alone] = sharesOn(edge, left, more, [child]);
  const [even] = sharesOn(
    edge,
    left,
    more,
    Array.from({ length: count }, () => ({ ...child, budget: undefined })),
  );
  return Object.fromEntries(SHARED.map((line) => [line, (child.budget?.[line] === undefined ? even : alone)?.[line]]));
}

/** One unit of each line that a child has to spend before any of `line`. A call that is refused is no tool call. */
function tollOf(mostOf: MostOf, child: Child, line: SharedLine): Units {
  const others = SHARED.filter((other) => other !== line && !(line === "approvals" && other === "toolCalls"));
  return Object.fromEntries(others.flatMap((other) => (mostOf(child, line, { [other]: 0 }) === 0 ? [[other, 1]] : [])));
}

function derive(lending: Lending, tolls: Units): Edge {
  const { base, line, amount, more } = lending;
  const spends = plus(plus(base.spends, { toolCalls: more }), plus(tolls, { [line]: amount }));
  const affordable = SHARED.flatMap((each) =>
    spends[each] ? { line: each, least: spends[each], most: Infinity } : [],
  );
  return { ...base, spends, conditions: [...base.conditions, ...affordable], lending };
}

/** The most of a line that the edge's children and `more` others can spend, and what that costs of the other lines. */
export function utmostOn(mostOf: MostOf, base: Edge, left: Amounts, line: SharedLine, more: number) {
  const spenders = (base.loan?.started ?? []).map((borrower) => {
    const most = mostOf(borrower.child, line, shareAtBest(base, left, more, borrower.child));
    return { borrower, most, toll: most > 0 ? tollOf(mostOf, borrower.child, line) : {} };
  });
  const greatest = spenders.reduce((a, b) => (b.most > a.most ? b : a));
  const all = [...spenders, ...Array.from({ length: more }, () => greatest)];
  const room = left[line] - (plus(base.spends, { toolCalls: more })[line] ?? 0) - (base.loan?.kept[line] ?? 0);
  const wanted = all.reduce((sum, { most }) => sum + most, 0);
  const tolls = all.map(({ toll }) => toll).reduce(plus);
  return { most: Math.max(0, Math.min(room, wanted)), tolls, like: greatest.borrower };
}

/** Each total of a line that an edge and its children can come to, with as few further children as that takes. */
export function lendingsOn(mostOf: MostOf, base: Edge, left: Amounts, line: SharedLine): Edge[] {
  const [first] = base.loan?.started ?? [];
  const spare = left.toolCalls - (base.spends.toolCalls ?? 0) - (base.loan?.kept.toolCalls ?? 0);
  const widest = first?.child.isFallback ? 0 : spare;
  const edges: Edge[] = [];
  for (let more = 0, best = base.spends[line] ?? 0; more <= widest && best < left[line]; more++) {
    const { most, tolls, like } = utmostOn(mostOf, base, left, line, more);
    if (most === 0) break;
    const own = plus(base.spends, { toolCalls: more })[line] ?? 0;
    for (let amount = Math.max(1, best + 1 - own); amount <= most; amount++)
      edges.push(derive({ base, line, amount, more, like }, tolls));
    best = Math.max(best, own + most);
  }
  // Each child is a tool call, also one that spends nothing itself.
  if (line === "toolCalls" && first && widest > 0)
    edges.push(derive({ base, line, amount: 0, more: widest, like: first }, {}));
  return edges;
}
