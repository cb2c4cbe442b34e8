// Long lists, a page at a time: only one page is ever in the document.

import { h } from "../report/dom.js";
import { figure } from "../report/words.js";

function pager(where, back, next) {
  const button = (words, click) =>
    h("button", { type: "button", "aria-disabled": !click && "true", click: click || null }, words);
  return (
    (back || next) && h("div", { class: "pager" }, h("span", {}, where), button("Previous", back), button("Next", next))
  );
}

/** For a list that the server pages. `turned` is called when the reader wants another page. */
export function cursor(turned) {
  const trail = [];
  const turn = (move) => () => {
    move();
    turned();
  };
  return {
    after: () => trail.at(-1),
    rewind: () => trail.splice(0),
    controls: ({ next }) =>
      pager(
        `Page ${trail.length + 1}`,
        trail.length > 0 && turn(() => trail.pop()),
        next && turn(() => trail.at(-1) === next || trail.push(next)),
      ),
  };
}

/** For a list that is here whole. It returns a function of the list and of how to draw one page of it. */
export function slices(size, turned) {
  let first = 0;
  const turnTo = (place) => () => {
    first = place;
    turned();
  };
  return (items, draw) => {
    if (first >= items.length) first = 0;
    const last = Math.min(items.length, first + size);
    const where = `${figure(first + 1)} to ${figure(last)} of ${figure(items.length)}`;
    return [
      draw(items.slice(first, last)),
      pager(where, first > 0 && turnTo(first - size), last < items.length && turnTo(last)),
    ];
  };
}
