// Lays the chains out in columns from left to right, and joins them. The browser places the boxes,
// and the edges are drawn to where it has put them.

import { drawChain } from "./chain.js";
import { element, shape } from "./dom.js";

/**
 * A box in a column, or a lane that is kept free for an edge that passes the column.
 * @typedef {{ node: HTMLElement, column: number, from: Slot[], rank: number }} Slot
 * @typedef {{ edge: EdgeStatus, slots: Slot[] }} Route
 */

/** How far before its box an edge runs level, under its label. */
const LEVEL = 66;
/** The most space between the ends of two edges at one box. */
const PORT_GAP = 40;

/**
 * @param {HTMLElement} parent
 * @param {Status} status
 */
export function drawGraph(parent, status) {
  const { columns, routes } = arrange(status);
  const nodes = columns.map((slots) => element("div", "column", ...slots.map(({ node }) => node)));
  const canvas = element("div", "canvas", ...nodes);
  parent.replaceChildren(canvas);
  const edges = routes.map((route) => drawEdge(route, routes));
  canvas.prepend(shape("svg", { class: "edges" }, ...edges));
}

/**
 * Each chain goes after all that it reads, and a source just before its first reader.
 * @param {ChainStatus[]} chains
 */
function columnsOf(chains) {
  /** @type {number[]} */
  const depths = [];
  for (const { inputs } of chains) {
    depths.push(Math.max(0, ...inputs.map((edge) => depths[edge.chain] + 1)));
  }
  return depths.map((depth, index) => {
    const readers = depths.filter((_, n) => chains[n].inputs.some((edge) => edge.chain === index));
    return depth === 0 && readers.length > 0 ? Math.min(...readers) - 1 : depth;
  });
}

/**
 * A step's `errors` come from each of its operators, and are one stream to the reader.
 * @param {EdgeStatus[]} edges
 */
function distinct(edges) {
  return [...new Map(edges.map((edge) => [JSON.stringify(edge), edge])).values()];
}

/** @param {Status} status */
function arrange(status) {
  /** @type {Slot[][]} */
  const columns = [];
  /** @type {(node: HTMLElement, column: number, from: Slot[]) => Slot} */
  const place = (node, column, from) => {
    const slot = { node, column, from, rank: 0 };
    (columns[column] ??= []).push(slot);
    return slot;
  };
  const boxes = columnsOf(status.chains).map((column, index) =>
    place(drawChain(status.chains[index], status), column, []),
  );
  const routes = boxes.flatMap((box, index) =>
    distinct(status.chains[index].inputs).map((edge) => {
      const slots = [boxes[edge.chain]];
      for (let column = slots[0].column + 1; column < box.column; column++) {
        slots.push(place(element("div", "lane"), column, slots.slice(-1)));
      }
      box.from.push(...slots.slice(-1));
      // Room for the label of each edge.
      box.node.style.minHeight = `${box.from.length * PORT_GAP}px`;
      return { edge, slots: [...slots, box] };
    }),
  );
  // Few edges cross if each slot is about level with those that feed it.
  /** @param {Slot} slot */
  const pull = ({ from }) =>
    from.length > 0 ? from.reduce((sum, { rank }) => sum + rank, 0) / from.length : 1;
  for (const slots of columns) {
    slots.sort((a, b) => pull(a) - pull(b));
    slots.forEach((slot, index) => (slot.rank = (index + 0.5) / slots.length));
  }
  return { columns, routes };
}

/** @param {Slot} slot */
function bounds({ node }) {
  const { offsetLeft: left, offsetHeight: height } = node;
  return { left, right: left + node.offsetWidth, middle: node.offsetTop + height / 2, height };
}

/**
 * The height at which a route meets the box at one of its ends. Routes that share a box are spread
 * along its side, in the order of the slots next to it.
 * @param {Route} route
 * @param {Route[]} routes
 * @param {"start" | "end"} side
 */
function port(route, routes, side) {
  /** @type {(route: Route, inward: number) => Slot} */
  const slot = ({ slots }, inward) => slots[side === "start" ? inward : slots.length - 1 - inward];
  const sharing = routes.filter((other) => slot(other, 0) === slot(route, 0));
  sharing.sort((a, b) => slot(a, 1).rank - slot(b, 1).rank);
  const { middle, height } = bounds(slot(route, 0));
  const gap = Math.min(PORT_GAP, height / sharing.length);
  return middle + (sharing.indexOf(route) - (sharing.length - 1) / 2) * gap;
}

/**
 * @param {Route} route
 * @param {Route[]} routes
 */
function drawEdge(route, routes) {
  const [first, ...rest] = route.slots.map(bounds);
  let [x, y] = [first.right, port(route, routes, "start")];
  let path = `M${x} ${y}`;
  rest.forEach(({ left, right, middle }, index) => {
    const isLast = index === rest.length - 1;
    const [level, bend] = [left - LEVEL, (x + left - LEVEL) / 2];
    const height = isLast ? port(route, routes, "end") : middle;
    path += `C${bend} ${y} ${bend} ${height} ${level} ${height}H${isLast ? left - 6 : right}`;
    [x, y] = [isLast ? left : right, height];
  });
  const { partitioner, output } = route.edge;
  const tone = output === "errors" ? "bad" : output === "late" ? "warn" : "";
  return shape(
    "g",
    { class: `edge ${tone}`.trim() },
    shape("path", { class: "line", d: path }),
    shape("path", { d: `M${x} ${y}l-8 -4v8z` }),
    shape("text", { x: x - 10, y: y - 6 }, partitioner),
    shape("text", { x: x - 10, y: y + 14, class: "output" }, output ?? ""),
  );
}
