// Parts of a page that keep themselves up to date, for as long as they are in it.

import { h } from "../report/dom.js";
import { SECOND } from "../report/words.js";
import { loading, problemNote } from "../parts/notes.js";
import { outage, Problem } from "./api.js";
import { patch } from "./patch.js";

/** The server shares a view among callers for about this long, so one that is read sooner may miss a change. */
const SHARED = 1.2 * SECOND;
/** A view rests for this many times as long as it took, so a slow server is asked less. */
const RESTS = 4;

const views = new Set();
let changedAt = -Infinity;

export function changed() {
  changedAt = performance.now();
}

/** After a change of one's own, which should show at once. */
export function refreshAll() {
  changed();
  for (const view of views) view.refresh();
}

export function startUpdating() {
  outage.watch((why) => why || changed());
  setInterval(() => {
    for (const view of views) {
      if (!view.node.isConnected) views.delete(view);
      else if (!document.hidden && !outage.get() && view.isDue(performance.now())) view.refresh();
    }
  }, SECOND / 4);
}

class View {
  #load;
  #draw;
  #pace;
  #trouble = h("div");
  #body = h("div", {}, loading());
  #data;
  #turn = 0;
  #began = 0;
  #restsUntil = 0;

  node = h("div", { "aria-busy": "true" }, this.#trouble, this.#body);

  constructor(load, draw, pace) {
    [this.#load, this.#draw, this.#pace] = [load, draw, pace];
  }

  isDue(time) {
    return time >= this.#restsUntil && (this.#began < changedAt + SHARED || time - this.#began >= this.#pace.every);
  }

  async refresh() {
    const turn = ++this.#turn;
    this.#began = performance.now();
    this.#restsUntil = Infinity;
    // A later refresh may overtake this one, or the reader may leave.
    const isWanted = () => turn === this.#turn && this.node.isConnected;
    let problem = null;
    try {
      const data = await this.#load();
      if (isWanted()) this.#show(data);
    } catch (error) {
      problem = error;
    }
    if (!isWanted()) return;
    if (problem) this.#fail(problem);
    else patch(this.#trouble, h("div"));
    this.node.removeAttribute("aria-busy");
    // Asking again would not change a refusal.
    if (problem?.status >= 400 && problem.status < 429) return;
    const rest = Math.max(problem ? 3 * SECOND : this.#pace.least, RESTS * (performance.now() - this.#began));
    this.#restsUntil = performance.now() + rest;
  }

  redraw() {
    if (this.#data) this.#show(this.#data);
  }

  #show(data) {
    patch(this.#body, h("div", {}, this.#draw(data)));
    this.#data = data;
  }

  #fail(problem) {
    if (!(problem instanceof Problem)) reportError(problem);
    if (!this.#data) this.#body.replaceChildren();
    // The frame says once that the server is out of reach.
    else if (problem.isOutage) return;
    const title = this.#data ? "What follows is no longer up to date" : "This cannot be shown";
    patch(
      this.#trouble,
      h(
        "div",
        {},
        problemNote(title, problem, () => this.refresh()),
      ),
    );
  }
}

/**
 * Draws what `load` gives: again after an event, but no sooner than `least`, and without one `every` so often.
 * Put its `node` in the page. Call `refresh` when it is to load something else, and `redraw` when only the
 * drawing is to change.
 */
export function live(load, draw, { least = SECOND, every = 5 * SECOND } = {}) {
  const view = new View(load, draw, { least, every: Math.max(least, every) });
  views.add(view);
  view.refresh();
  return view;
}

/** Draws what `load` gives, and never again: for forms, and for what holds views that keep themselves live. */
export function once(load, draw) {
  const node = h("div", {}, loading());
  const show = (content) => node.replaceChildren(h("div", {}, content));
  const fail = (problem) => show(problemNote("This cannot be shown", problem, begin));
  const begin = () =>
    load()
      .then((data) => show(draw(data)))
      .catch(fail);
  begin();
  return node;
}
