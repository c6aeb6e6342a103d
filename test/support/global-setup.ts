/** Builds the studio's page once, so that no test file rewrites it while another serves it. */
export async function setup(): Promise<void> {
  await import("../../scripts/build-studio.ts");
}
