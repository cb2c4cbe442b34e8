// Makes part of the page match a new drawing of it, and leaves alone what is the same: so focus, selection,
// scrolling and what has been typed all outlast an update. `data-key` tells apart the rows of a list.

const EVENTS = ["onclick", "onchange", "oninput", "onsubmit"];

/** A button goes by its words, so that the one with the focus never turns into another. */
function identity(node) {
  if (!(node instanceof Element)) return node.nodeName;
  return `${node.nodeName} ${node.dataset.key ?? (node.nodeName === "BUTTON" ? node.textContent : node.className)}`;
}

const builders = new WeakMap();

/** A place for what looks after itself. It is built when its `key` first appears, and then left alone. */
export function island(key, build) {
  const node = document.createElement("div");
  node.dataset.key = `island ${key}`;
  node.dataset.island = "";
  builders.set(node, build);
  return node;
}

function patchAttributes(old, fresh) {
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    // Whether a <details> is open is the reader's choice.
    if (name === "open" || old.getAttribute(name) === value) continue;
    // The content security policy allows styles to be set only this way.
    if (name === "style") old.style.cssText = fresh.style.cssText;
    else if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }
  for (const event of EVENTS) if (old[event] !== fresh[event]) old[event] = fresh[event];
}

function patchNode(old, fresh) {
  if (builders.has(old)) return old;
  if (old instanceof Element) {
    patchAttributes(old, fresh);
    patchChildren(old, fresh);
  } else if (old.data !== fresh.data) {
    old.data = fresh.data;
  }
  return old;
}

function patchChildren(old, fresh) {
  const spare = Map.groupBy(old.childNodes, identity);
  const wanted = [...fresh.childNodes].map((node) => {
    const match = spare.get(identity(node))?.shift();
    return match ? patchNode(match, node) : node;
  });
  for (const nodes of spare.values()) for (const node of nodes) node.remove();
  let next = old.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else old.insertBefore(node, next);
  }
}

/** Gives `old` the children of `fresh`. */
export function patch(old, fresh) {
  const focused = old.contains(document.activeElement) ? document.activeElement : null;
  patchChildren(old, fresh);
  for (const node of old.querySelectorAll("[data-island]:empty")) node.append(builders.get(node)());
  if (!focused || focused === document.activeElement) return;
  // A node that moved has lost the focus. If it has gone, the keyboard carries on from near where it was.
  if (!focused.isConnected) old.tabIndex = -1;
  (focused.isConnected ? focused : old).focus({ preventScroll: true });
}
