// Reads a JSON map of flowcharts on standard input, has Mermaid parse and draw each, and prints
// what it drew: {labels, edges}, with the lines of text of each node by its id, or {error}.
import { readFileSync } from "node:fs";
import { JSDOM } from "jsdom";

const { window } = new JSDOM("<!DOCTYPE html><body></body>");
window.HTMLCanvasElement.prototype.getContext = () => null; // jsdom has no canvas to measure with.
Object.assign(globalThis, { window, document: window.document });
const { default: mermaid } = await import("mermaid"); // It needs the window as it loads.

async function draw(chart) {
  await mermaid.parse(chart);
  const svg = JSDOM.fragment((await mermaid.render("chart", chart)).svg);
  const labels = {};
  for (const node of svg.querySelectorAll(".node")) {
    labels[node.dataset.id] = [...node.querySelectorAll("text > tspan")].map((x) => x.textContent);
  }
  return { labels, edges: svg.querySelectorAll(".edge").length };
}

const results = {};
for (const [name, chart] of Object.entries(JSON.parse(readFileSync(0, "utf8")))) {
  results[name] = await draw(chart).catch((error) => ({ error: String(error) }));
}
console.log(JSON.stringify(results));
