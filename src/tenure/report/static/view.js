// The stretch of time on show, which both charts share.

import { moment, scene } from "./scene.js";
import { clamp, DAY, HOUR, MINUTE, SECOND } from "./words.js";

const STEPS = [1, 2, 5, 10, 15, 30].map((many) => many * SECOND).concat(
  [1, 2, 5, 10, 15, 30].map((many) => many * MINUTE),
  [1, 2, 3, 6, 12].map((many) => many * HOUR),
  [1, 2, 7, 14, 28, 91, 364].map((many) => many * DAY),
);

export const view = {
  from: 0,
  to: 0,
  /** The plot's edges, in pixels. Labels lie to its left. */
  left: 0,
  right: 1,
  tenant: "",
  selected: null,
  moved() {},

  whole: () => Math.max(scene.length, SECOND),
  x: (time) => view.left + ((time - view.from) / (view.to - view.from)) * (view.right - view.left),
  time: (x) => view.from + ((x - view.left) / (view.right - view.left)) * (view.to - view.from),

  show(from, to) {
    const length = clamp(to - from, Math.min(view.whole(), 5 * SECOND), view.whole());
    view.from = clamp(from, 0, view.whole() - length);
    view.to = view.from + length;
    view.moved();
  },

  zoom(factor, around = (view.from + view.to) / 2) {
    view.show(around - (around - view.from) / factor, around + (view.to - around) / factor);
  },

  pan: (by) => view.show(view.from + by, view.to + by),

  /** Round times in UTC, far enough apart to be labelled. */
  ticks() {
    const least = ((view.to - view.from) * 76) / (view.right - view.left);
    const step = STEPS.find((each) => each >= least) ?? Math.ceil(least / DAY) * DAY;
    const found = [];
    for (let at = Math.ceil((scene.start + view.from) / step) * step; at <= scene.start + view.to; at += step) {
      const day = new Date(at).toLocaleDateString("en-US", { month: "short", day: "numeric", timeZone: "UTC" });
      const clock = moment(at - scene.start).slice(11, step < MINUTE ? 19 : 16);
      found.push({ x: view.x(at - scene.start), label: at % DAY ? clock : day });
    }
    return found;
  },
};
