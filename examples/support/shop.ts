// Stands in for your order database and your payment provider.

const order = (customer: string, item: string, cents: number) => ({ customer, item, cents, status: "delivered" });

export const orders = new Map([
  ["A-1042", order("customer-1", "kettle", 4_900)],
  ["A-1043", order("customer-1", "teapot", 4_800)],
  ["A-1044", order("customer-1", "toaster", 4_500)],
  ["A-1045", order("customer-1", "milk jug", 4_200)],
  ["A-1046", order("customer-1", "cake tin", 3_900)],
  ["A-2001", order("customer-2", "grinder", 64_000)],
  ["A-3001", order("customer-3", "roaster", 720_000)],
]);

/** What this process has paid back. */
export const payments: { orderId: string; cents: number }[] = [];

export function payBack(orderId: string, cents: number): { refundId: string } {
  payments.push({ orderId, cents });
  return { refundId: `R-${orderId}` };
}

export const dollars = (cents: number): string =>
  (cents / 100).toLocaleString("en-US", { style: "currency", currency: "USD" });
