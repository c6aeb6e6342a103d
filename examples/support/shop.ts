// Stands in for your order database and your payment provider.

export const orders = new Map([
  ["A-1042", { item: "Kettle", cents: 4900, status: "delivered", email: "customer@example.com" }],
  ["A-1043", { item: "Teapot", cents: 2400, status: "shipped", email: "other@example.com" }],
]);

export function payBack(orderId: string, cents: number): { refundId: string } {
  console.log(`  payments  refunded ${cents} cents on ${orderId}`);
  return { refundId: `R-${orderId}` };
}
