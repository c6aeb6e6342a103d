export interface Order {
  id: string;
  item: string;
  cents: number;
}

/** Stands in for each tenant's database. */
const ORDERS: Record<string, Order[]> = {
  acme: [
    { id: "A-100", item: "Anvil", cents: 4_900 },
    { id: "A-101", item: "Rocket skates", cents: 12_000 },
    { id: "A-102", item: "Giant magnet", cents: 8_250 },
    { id: "A-103", item: "Bird seed", cents: 600 },
    { id: "A-104", item: "Umbrella", cents: 1_800 },
    { id: "A-105", item: "Tunnel paint", cents: 2_400 },
  ],
  globex: [{ id: "G-200", item: "Hammock", cents: 7_500 }],
};

export const ordersOf = (tenant = ""): Order[] => ORDERS[tenant] ?? [];

export const findOrder = (tenant: string | undefined, orderId: string): Order | undefined =>
  ordersOf(tenant).find(({ id }) => id === orderId);
