// Asks for the job's status every second, and draws it.

import { byId, fill } from "./dom.js";
import { time } from "./format.js";
import { drawGraph } from "./graph.js";
import { drawPanels } from "./panels.js";

const INTERVAL_MS = 1000;
const PATIENCE_MS = 10_000;

/** @type {number | null} */
let lastAnswer = null;

/**
 * The token comes as `#token=TOKEN`, a part of the address that a browser sends to no server.
 * @returns {Record<string, string>}
 */
function authorization() {
  const [, token] = /^#token=(.+)$/.exec(location.hash) ?? [];
  return token ? { Authorization: `Bearer ${token}` } : {};
}

/** @returns {Promise<Status | null>} */
async function fetchStatus() {
  try {
    const signal = AbortSignal.timeout(PATIENCE_MS);
    const response = await fetch("status.json", { headers: authorization(), signal });
    return response.ok ? await response.json() : null;
  } catch {
    return null;
  }
}

/**
 * @param {string} id
 * @param {string} text
 */
function say(id, text) {
  fill(byId(id), text ? [new Text(text)] : []);
}

async function refresh() {
  const status = await fetchStatus();
  // Also when the job is gone, since it may be started again on the same port.
  setTimeout(refresh, INTERVAL_MS);
  const state = status?.state ?? "gone";
  document.body.dataset.state = state;
  say("state", state);
  if (!status) {
    const since = lastAnswer === null ? "" : ` These figures are from ${time(lastAnswer)}.`;
    say("notice", `The job does not answer: it has ended, or cannot be reached.${since}`);
    return;
  }
  lastAnswer = Date.now();
  document.title = `${status.name} · Wasmill`;
  say("name", status.name);
  say("notice", "");
  drawPanels(status);
  drawGraph(byId("graph"), status);
}

refresh();
