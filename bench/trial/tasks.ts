// Makes the tasks from a seed. The two sets have different seeds, subjects and phrasings, so they share no task.

import { isDeepStrictEqual } from "node:util";
import { actionProblem, type Bill, type Fact, factProblem, lookupProblem, sumProblem } from "./problems.ts";
import { KINDS, type Kind, numbersIn, type Task } from "./task.ts";

/** What a set's tasks are made of. In a sentence, # stands for a number, and @ and % for codes. */
interface Material {
  seed: number;
  tasksOfEachKind: number;
  facts: [sentence: string, question: string][];
  goods: string[];
  lookups: [question: string, field: "units" | "price"][];
  /** Each is about the order @, and a refund is of the amount #. The order % and the amount ~ are distractions. */
  requests: [request: string, tool: "refund_order" | "cancel_order"][];
}

const SETS = {
  reported: {
    seed: 1,
    tasksOfEachKind: 14,
    facts: [
      ["Returns are accepted for # days.", "How many days does a buyer have to return something?"],
      ["The deposit is # euros.", "How large is the deposit?"],
      ["A parcel may weigh up to # kilos.", "What is the most that a parcel may weigh?"],
      ["The car park has # spaces.", "How many cars can park?"],
      ["Late payment costs # euros.", "What is the fee for paying late?"],
      ["The warranty lasts # months.", "How long is the warranty?"],
      ["Members get # percent off.", "What discount do members get?"],
      ["Delivery takes # days.", "How long does delivery take?"],
      ["The hall seats # guests.", "How many people fit in the hall?"],
      ["A lost key costs # euros.", "What is the charge for losing a key?"],
    ],
    goods: ["Paper", "Toner", "Stapler", "Desk lamp", "Cable", "Delivery", "Folders", "Keyboard", "Ink", "Labels"],
    lookups: [
      ["How many units of part @ are left?", "units"],
      ["What does part @ cost?", "price"],
      ["We have enough of %. What is the stock of @?", "units"],
      ["I know the price of %, but what is the price of @?", "price"],
      ["Is @ running low? Give me the count.", "units"],
      ["A customer wants to buy @. How much do we charge?", "price"],
      ["Check the stock of part @, please.", "units"],
    ],
    requests: [
      ["Please refund # euros of order @.", "refund_order"],
      ["Cancel order @, please.", "cancel_order"],
      ["Order @ cost ~ euros, and a vase worth # euros was broken. Refund the vase.", "refund_order"],
      ["Keep order %, but cancel order @.", "cancel_order"],
      ["I was overcharged by # euros on order @. I want that back.", "refund_order"],
      ["I no longer need order @. Do not send it.", "cancel_order"],
      ["Order % was fine. For order @, refund the # euros of postage.", "refund_order"],
    ],
  },
  tuning: {
    seed: 2,
    tasksOfEachKind: 8,
    facts: [
      ["Staff have # days of leave.", "How much leave do staff get?"],
      ["A locker rents for # pounds.", "What is the rent for a locker?"],
      ["The lift carries # people.", "How many can ride in the lift?"],
      ["Books are lent for # days.", "How long may a book be kept?"],
      ["A day ticket costs # pounds.", "What is the price of a day ticket?"],
      ["The pool is # metres long.", "What is the pool's length?"],
      ["Lunch lasts # minutes.", "How long is the lunch break?"],
    ],
    goods: ["Soup", "Fish pie", "Salad", "Coffee", "Service", "Bread", "Cheese", "Juice"],
    lookups: [
      ["How many of @ do we hold?", "units"],
      ["Tell me the price of part @.", "price"],
      ["Forget %. How many @ are on the shelf?", "units"],
      ["Part % is too dear. How much is @?", "price"],
    ],
    requests: [
      ["Give me # pounds back on order @.", "refund_order"],
      ["Stop order @, I changed my mind.", "cancel_order"],
      ["I paid ~ pounds for order @, but a mug of # pounds is missing. Refund the mug.", "refund_order"],
      ["I ordered twice. Order % stays, and order @ should be cancelled.", "cancel_order"],
    ],
  },
} satisfies Record<string, Material>;

export type SetName = keyof typeof SETS;
export const SET_NAMES = Object.keys(SETS) as SetName[];

function diceFrom(seed: number) {
  let state = seed;
  const between = (least: number, most: number): number => {
    state = (Math.imul(state, 1_664_525) + 1_013_904_223) >>> 0;
    return least + Math.floor((state / 2 ** 32) * (most - least + 1));
  };
  const draw = <T>(count: number, from: readonly T[]): T[] => {
    const left = [...from];
    return Array.from({ length: count }).flatMap(() => left.splice(between(0, left.length - 1), 1));
  };
  const twoDigits = Array.from({ length: 49 }, (_, index) => index + 11);
  return {
    between,
    draw,
    /** All different, so that a figure taken from the wrong place is never right by chance. */
    figures: (count: number) => draw(count, twoDigits),
    code: () => `${draw(2, "BDFHKMRT".split("")).join("")}-${between(100, 999)}`,
  };
}

type Maker<Answer> = (
  material: Material,
  dice: ReturnType<typeof diceFrom>,
  index: number,
) => Pick<Task<Answer>, "problem" | "key">;

/** Goes round a list, so that each of its entries is used. */
const nth = <T>(list: readonly T[], index: number): T => list[index % list.length] as T;

const fact: Maker<Fact> = ({ facts }, dice, index) => {
  const asked = nth(facts, index);
  const others = facts.filter((other) => other !== asked);
  const shown = dice.draw(4, [asked, ...dice.draw(3, others)]);
  const figures = dice.figures(4);
  const sentences = shown.map(([sentence], at) => sentence.replace("#", String(figures[at])));
  const sources = { policy: sentences.slice(0, 2).join(" "), notice: sentences.slice(2).join(" ") };
  return {
    problem: factProblem(sources, asked[1]),
    key: { isRight: ({ value }) => value === figures[shown.indexOf(asked)] },
  };
};

const sum: Maker<Bill> = ({ goods }, dice, index) => {
  const names = dice.draw(2 + (index % 2), goods);
  const amounts = dice.figures(names.length);
  if (index % 3 === 2) {
    names.push("Discount");
    amounts.push(-dice.between(2, 9));
  }
  const total = amounts.reduce((soFar, amount) => soFar + amount);
  const lines = names.map((name, at) => `${name} ${amounts[at]}`);
  const sorted = (figures: number[]) => figures.toSorted((a, b) => a - b);
  return {
    problem: sumProblem([...lines, `Total ${total}`].join("\n")),
    key: {
      isRight: (bill) =>
        bill.total === total && isDeepStrictEqual(sorted(bill.items.map(({ amount }) => amount)), sorted(amounts)),
    },
  };
};

const lookup: Maker<string> = ({ lookups }, dice, index) => {
  const [question, field] = nth(lookups, index);
  const [code, otherCode] = [dice.code(), dice.code()];
  const figures = dice.figures(4);
  const part = { units: nth(figures, 0), price: nth(figures, 1) };
  const parts = new Map([
    [code, part],
    [otherCode, { units: nth(figures, 2), price: nth(figures, 3) }],
  ]);
  return {
    problem: lookupProblem(parts, question.replace("@", code).replace("%", otherCode)),
    key: { isRight: (answer) => numbersIn(answer).includes(part[field]) },
  };
};

const action: Maker<string> = ({ requests }, dice, index) => {
  const [request, tool] = nth(requests, index);
  const [order, otherOrder] = [dice.code(), dice.code()];
  const [amount, paid] = [dice.between(5, 40), dice.between(60, 99)];
  const text = request.replace("@", order).replace("%", otherOrder).replace("#", `${amount}`).replace("~", `${paid}`);
  return {
    problem: actionProblem([order, otherOrder], text),
    // What counts is what was done, and not how it is confirmed.
    key: { isRight: () => true, write: { tool, args: tool === "refund_order" ? { order, amount } : { order } } },
  };
};

const MAKERS: Record<Kind, Maker<unknown>> = { fact, sum, lookup, action };

export function tasksOf(set: SetName): Task[] {
  const material: Material = SETS[set];
  const dice = diceFrom(material.seed);
  return KINDS.flatMap((kind) =>
    Array.from({ length: material.tasksOfEachKind }, (_, index) => ({
      id: `${set}-${kind}-${index + 1}`,
      kind,
      ...MAKERS[kind](material, dice, index),
    })),
  );
}
