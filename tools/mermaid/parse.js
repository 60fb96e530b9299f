// Reads a JSON map of flowcharts on standard input, and prints what Mermaid's parser finds in each:
// {labels, edges}, with each node's lines as a page would show them, or {error}.
import { readFileSync } from "node:fs";
import { JSDOM } from "jsdom";

const { window } = new JSDOM("<!DOCTYPE html><body></body>");
Object.assign(globalThis, { window, document: window.document });
const { default: mermaid } = await import("mermaid"); // It needs the window as it loads.

function lines(label) {
  // Until it renders, Mermaid holds an entity code such as #34; as ﬂ°°34¶ß.
  const html = label.replace(/ﬂ°°(\d+)¶ß/g, "&#$1;");
  return html.split("<br>").map((line) => JSDOM.fragment(line).textContent);
}

const results = {};
for (const [name, chart] of Object.entries(JSON.parse(readFileSync(0, "utf8")))) {
  try {
    await mermaid.parse(chart);
    const { db } = await mermaid.mermaidAPI.getDiagramFromText(chart);
    const labels = [...db.getVertices().values()].filter((x) => x.type).map((x) => lines(x.text));
    results[name] = { labels, edges: db.getEdges().length };
  } catch (error) {
    results[name] = { error: String(error) };
  }
}
console.log(JSON.stringify(results));
