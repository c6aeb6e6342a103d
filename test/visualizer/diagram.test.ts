import { readFileSync } from "node:fs";
import { expect, onTestFinished, test } from "vitest";
import { chartEdges } from "../../machines/graph.ts";
import { mermaidDiagram, svgDiagram } from "../../visualizer/diagram.ts";
import { inRepo, project } from "../cli/project.ts";
import { openShop } from "./shop.ts";

const takenIn = (svg: string) =>
  [...svg.matchAll(/taken[^"]*" data-bundle="(\w+)&#62;(\w+)"/g)].map(([, from, to]) => `${from}>${to}`);

test("the SVG names every edge, and the picture in the docs is that SVG (npm run pictures)", () => {
  const svg = svgDiagram();
  expect(chartEdges.filter(({ id }) => !new RegExp(`[:,] ${id}[,<]`).test(svg))).toEqual([]);
  expect(readFileSync(inRepo("docs/images/chart.svg"), "utf8")).toBe(`${svg}\n`);
});

test("a run's diagram has the edges that it took, one from any live state included", async () => {
  const { harness } = openShop();
  onTestFinished(() => harness.close());
  const { runId } = await harness.run("invoice", "Servers, with a discount: 640000 + 89000");
  await harness.cancel(runId);
  const events = await harness.history(runId);

  const mermaid = mermaidDiagram(events).split("\n  ");
  expect(mermaid).toEqual(
    expect.arrayContaining([
      "prepared --> invoking: invoke",
      "recoverable --> prepared: repair",
      "awaitingApproval --> cancelled: cancel",
    ]),
  );
  expect(mermaid.join()).not.toContain("accept");
  const svg = svgDiagram(events);
  expect(takenIn(svg)).toEqual(expect.arrayContaining(["recoverable>prepared", "any>cancelled"]));
  expect(takenIn(svg)).not.toContain("validating>accepted");
  expect(svg).toMatch(/way-out"><path/);
});

test("`pawl diagram` draws the bare chart with no config", async () => {
  const { pawl } = project({ config: false });
  expect(await pawl("diagram")).toMatchObject({ code: 0, stdout: `${mermaidDiagram()}\n` });
  expect(await pawl("diagram", "--svg")).toMatchObject({ code: 0, stdout: `${svgDiagram()}\n` });
});

test("`pawl diagram RUN` draws a stored run", async () => {
  const { pawl } = project();
  const { json } = await pawl("--json", "run", "echo", "reject");
  const { stdout } = await pawl("diagram", json.runId);
  expect(stdout).toContain("validating --> rejected: rejectCandidate");
  expect(stdout).not.toContain("accepted");
});
