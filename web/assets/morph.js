// Makes a part of the page like a fresh copy of it, while focus, typing and open drawers survive.

/**
 * What is typed into one form must never end up in another, so those are not alike.
 * @param {Node} node
 * @param {Node} fresh
 */
function areAlike(node, fresh) {
  if (!(node instanceof Element && fresh instanceof Element)) return node.nodeName === fresh.nodeName;
  const names = ["id", "action", "data-base"];
  return node.nodeName === fresh.nodeName && names.every((name) => node.getAttribute(name) === fresh.getAttribute(name));
}

/** @param {Node} node */
const idOf = (node) => (node instanceof Element ? node.getAttribute("id") : null);

/**
 * @param {Element} element
 * @param {Element} fresh
 */
function morphChildren(element, fresh) {
  const named = new Map([...element.children].map((child) => [idOf(child), child]));
  const wanted = new Set([...fresh.children].map(idOf));
  for (const [id, child] of named) if (id && !wanted.has(id)) child.remove();
  let next = element.firstChild;
  for (const child of [...fresh.childNodes]) {
    const id = idOf(child);
    const old = id ? named.get(id) : next;
    if (!old || !areAlike(old, child)) {
      element.insertBefore(child, next);
      continue;
    }
    // What lay between has gone, or will be found again by its id.
    while (next && next !== old && old.parentNode === element) {
      const passed = next;
      next = next.nextSibling;
      passed.remove();
    }
    if (next === old) next = next.nextSibling;
    else element.insertBefore(old, next);
    morph(old, child);
  }
  while (next) {
    const rest = next.nextSibling;
    next.remove();
    next = rest;
  }
}

/**
 * @param {Node} node
 * @param {Node} fresh
 */
export function morph(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (!(node instanceof Element && fresh instanceof Element)) {
    node.nodeValue = fresh.nodeValue;
    return;
  }
  if (node.matches(".result, form[data-edited], .chart:has(.selection, .selection-menu)")) return;
  for (const name of node.getAttributeNames()) {
    if (name !== "open" && !fresh.hasAttribute(name)) node.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  }
  morphChildren(node, fresh);
}
