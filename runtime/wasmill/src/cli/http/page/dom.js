// The only way that the page makes elements. A string becomes a text node, never markup.

/** @typedef {Node | string | false | null} Child */

/**
 * @param {string} tag
 * @param {string} className
 * @param {Child[]} children Those that are false or null are left out.
 */
export function element(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children.filter((child) => child !== false && child !== null));
  return node;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
export function shape(tag, attributes, ...children) {
  const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
  node.append(...children);
  return node;
}

/** @param {string} id */
export function byId(id) {
  const node = document.getElementById(id);
  if (!node) throw new Error(`the page has no #${id}`);
  return node;
}

/**
 * Replaces only the children that differ, so that a selection in the others lasts.
 * @param {Element} parent
 * @param {Node[]} children
 */
export function fill(parent, children) {
  while (parent.childNodes.length > children.length) parent.lastChild?.remove();
  children.forEach((child, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(child);
    else if (!old.isEqualNode(child)) old.replaceWith(child);
  });
}

/**
 * As much of a module's hash as `wasmill status` shows.
 * @param {string} sha256
 */
export function hash(sha256) {
  const node = element("code", "hash", sha256.slice(0, 12));
  node.title = sha256;
  return node;
}
