// What surrounds the graph: the job's totals, and the lists of modules, swaps and errors.

import { byId, element, fill, hash } from "./dom.js";
import { count, duration, rate, time } from "./format.js";

/** @param {Status} status */
export function drawPanels(status) {
  fill(byId("totals"), totals(status));
  const modules = status.modules.map((module) => item([name(module.name), hash(module.hash)]));
  list("modules", modules, "This job runs no modules.");
  list("swaps", status.swaps.map(drawSwap), "No module has been swapped.");
  list("errors", status.recent_errors.map(drawError), "No record has failed.");
}

/** @param {Status} status */
function totals({ steps, uptime_seconds, checkpoint }) {
  /** @type {(figure: (step: StepStatus) => number) => number} */
  const sum = (figure) => steps.reduce((total, step) => total + figure(step), 0);
  const figures = [
    ["up", duration(uptime_seconds)],
    ["in", rate(sum((step) => (step.kind === "source" ? step.rate : 0)))],
    ["out", rate(sum((step) => (step.kind === "sink" ? step.rate : 0)))],
    ["errors", count(sum((step) => step.errors))],
  ];
  if (checkpoint) figures.push(["checkpoint", `${checkpoint.id} at ${time(checkpoint.time)}`]);
  return figures.map(([title, value]) => element("span", "", `${title} `, name(value)));
}

/**
 * @param {string} id
 * @param {HTMLElement[]} items
 * @param {string} otherwise
 */
function list(id, items, otherwise) {
  fill(byId(id), items.length > 0 ? items : [element("li", "empty", otherwise)]);
}

/**
 * @param {import("./dom.js").Child[]} heading
 * @param {import("./dom.js").Child[]} details
 */
function item(heading, ...details) {
  return element("li", "", element("div", "heading", ...heading), ...details);
}

/** @param {string} text */
function name(text) {
  return element("b", "", text);
}

/** @param {SwapStatus} swap */
function drawSwap({ module, from, to, refused, time: when }) {
  const change = element("span", "", hash(from), " → ", hash(to));
  return item(
    [name(module), change, element("time", "", time(when))],
    refused !== null && element("p", "bad", `refused: ${refused}`),
  );
}

/** @param {ErrorStatus} failure */
function drawError({ step, error, input, time: when }) {
  return item(
    [name(step), element("span", "bad", error), element("time", "", time(when))],
    input !== null && element("pre", "", input),
  );
}
