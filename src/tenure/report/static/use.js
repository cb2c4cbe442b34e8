// Use over time: GPUs held, GPUs waited for, and the time axis.

import { byId } from "./dom.js";
import { box, fills, ink, penFor, write } from "./paint.js";
import { moment, scene } from "./scene.js";
import { view } from "./view.js";
import { clamp, figure } from "./words.js";

const HELD = { top: 18, height: 96 };
const WAITED = { top: 140, height: 34 };
const USE_HEIGHT = 202;

export const use = { loads: {}, means: {}, dragged: null };

export function weighLoads() {
  const loadOf = (some) => some.map((run) => [run.start, run.end, run.gpus]);
  use.loads = {
    reserved: loadOf(scene.runs.filter((run) => run.reservation)),
    borrowed: loadOf(scene.runs.filter((run) => !run.reservation)),
    waiting: scene.waits,
  };
}

/** The mean number of GPUs in each pixel of the plot. */
function means(load) {
  const width = Math.max(1, Math.round(view.right - view.left));
  const steps = new Float64Array(width + 2);
  const step = (time, by) => {
    const x = clamp(view.x(time) - view.left, 0, width);
    steps[Math.floor(x)] += by * (1 - (x % 1));
    steps[Math.floor(x) + 1] += by * (x % 1);
  };
  for (const [start, end, gpus] of load) {
    if (end <= view.from || start >= view.to) continue;
    step(start, gpus);
    step(end, -gpus);
  }
  let level = 0;
  return steps.slice(0, width).map((by) => Math.max(0, (level += by)));
}

function paintArea(pen, fill, strip, top, values) {
  const floor = strip.top + strip.height;
  pen.beginPath();
  pen.moveTo(view.left, floor);
  values.forEach((value, x) => {
    pen.lineTo(view.left + x, floor - (value / top) * strip.height);
    pen.lineTo(view.left + x + 1, floor - (value / top) * strip.height);
  });
  pen.lineTo(view.left + values.length, floor);
  pen.fillStyle = fill;
  pen.fill();
}

function paintScale(pen, strip, title, top) {
  for (const [value, y] of [[top, strip.top], [0, strip.top + strip.height]]) {
    box(pen, ink.rule, view.left, y, view.right - view.left, 1);
    write(pen, figure(value), view.left - 8, y, ink.muted, Infinity, "right");
  }
  write(pen, title, view.left, strip.top - 8, ink.muted);
}

export function drawUse(width) {
  const pen = penFor(byId("use"), width, USE_HEIGHT);
  for (const [name, load] of Object.entries(use.loads)) use.means[name] = means(load);
  const { reserved, borrowed, waiting } = use.means;
  const held = reserved.map((gpus, x) => gpus + borrowed[x]);
  const topOf = (values, least) => Math.max(least, Math.ceil(Math.max(...values) - 1e-6));
  const [mostHeld, mostWaiting] = [topOf(held, scene.gpus || 1), topOf(waiting, 1)];

  paintScale(pen, HELD, `GPUs held, of ${figure(scene.gpus)}`, mostHeld);
  paintArea(pen, fills.borrowed, HELD, mostHeld, held);
  paintArea(pen, fills.reserved, HELD, mostHeld, reserved);
  paintScale(pen, WAITED, "GPUs waited for", mostWaiting);
  paintArea(pen, ink.muted, WAITED, mostWaiting, waiting);

  for (const { x, label } of view.ticks()) {
    box(pen, ink.muted, x, USE_HEIGHT - 4, 1, 4);
    write(pen, label, Math.min(x, width - 2 - pen.measureText(label).width / 2), USE_HEIGHT - 12, ink.ink, Infinity, "center");
  }
  if (use.dragged) {
    const [from, to] = use.dragged;
    pen.globalAlpha = 0.2;
    box(pen, ink.ink, from, 0, to - from, USE_HEIGHT);
  }
}

export function describeUse(x) {
  const at = (name) => figure(use.means[name][Math.floor(x - view.left)] ?? 0);
  const held = `${at("reserved")} GPUs held under reservations\n${at("borrowed")} borrowed or unreserved`;
  return `${moment(view.time(x))}\n${held}\n${at("waiting")} waited for`;
}
