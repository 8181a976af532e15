// One box of the graph: a chain's steps, and below them its subtasks.

import { element, hash } from "./dom.js";
import { bytes, count, duration, percent, rate, time } from "./format.js";

/**
 * @param {ChainStatus} chain
 * @param {Status} status
 */
export function drawChain(chain, status) {
  const box = element("article", "chain");
  const ids = [...new Set(chain.operators.map((operator) => operator.split(":")[0]))];
  ids.forEach((id, index) => {
    const step = status.steps.find((step) => step.id === id);
    if (step && chain.operators.includes(id)) {
      // At a union, or a branch inside the chain, a step's place does not say what it reads.
      const followsOn =
        index === 0 ? step.inputs.length < 2 : step.inputs.join() === ids[index - 1];
      box.append(drawStep(step, followsOn));
    } else {
      // Work that a step has moved upstream, such as finding keys.
      const roles = chain.operators.filter((operator) => operator.startsWith(`${id}:`));
      box.append(element("div", "helper", roles.join(", ")));
    }
  });
  const titles = ["#", "backpressure", "", "rate"].map((title) => element("span", "", title));
  const heading = element("div", "titles", ...titles);
  box.append(element("div", "subtasks", heading, ...chain.subtasks.map(drawSubtask)));
  return box;
}

/**
 * @param {StepStatus} step
 * @param {boolean} followsOn
 */
function drawStep(step, followsOn) {
  const { latency, progress, module_hash, state_bytes, watermark } = step;
  /** @type {[string, Node | string | false | null, string?][]} */
  const facts = [
    ["reads", !followsOn && step.inputs.join(", ")],
    ["module", module_hash && hash(module_hash)],
    ["records", count(step.records)],
    ["read", progress && percent(progress.read_bytes / progress.total_bytes)],
    ["errors", step.errors > 0 && count(step.errors), "bad"],
    ["late", step.late > 0 && count(step.late), "warn"],
    ["state", step.state_entries > 0 && count(step.state_entries)],
    ["saved state", !!state_bytes && bytes(state_bytes)],
    ["in guest", module_hash && duration(step.guest_seconds)],
    ["watermark", watermark !== null && time(watermark)],
    ["held by", step.watermark_held_by],
    ["latency p50", latency && duration(latency.p50_ms / 1000)],
    ["latency p99", latency && duration(latency.p99_ms / 1000)],
  ];
  const rows = facts.flatMap(([name, value, tone = ""]) =>
    value ? [element("dt", tone, name), element("dd", tone, value)] : [],
  );
  return element(
    "div",
    "step",
    element("h3", "", element("span", "id", step.id), element("span", "rate", rate(step.rate))),
    element("p", "", element("span", "kind", step.kind), ` ${step.function}`),
    element("dl", "", ...rows),
  );
}

/**
 * @param {SubtaskStatus} subtask
 * @param {number} index
 */
function drawSubtask({ backpressure, finished, rate: perSecond }, index) {
  const level = element("span", backpressure > 0.5 ? "bad" : "warn");
  level.style.width = percent(backpressure);
  return element(
    "div",
    "subtask",
    element("span", "", String(index)),
    element("span", "bar", level),
    element("span", "", percent(backpressure)),
    element("span", "", finished ? "done" : rate(perSecond)),
  );
}
