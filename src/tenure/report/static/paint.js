// How each thing looks on a canvas. The legend is drawn by the same code as the charts.

import { byId, h } from "./dom.js";
import { scene } from "./scene.js";

export const ink = {};
export const fills = {};

/** Strokes on a tile of 6 x 6 pixels, each as x0, y0, x1, y1. */
const HATCHES = {
  rising: [[0, 6, 6, 0]],
  crossed: [[0, 6, 6, 0], [0, 0, 6, 6]],
  upright: [[1.5, 0, 1.5, 6], [4.5, 0, 4.5, 6]],
  level: [[0, 1.5, 6, 1.5], [0, 4.5, 6, 4.5]],
  dotted: [[2, 3, 4, 3]],
};

function hatched(ground, line, strokes, strength = 0.5) {
  const tile = h("canvas", { width: "12", height: "12" });
  const pen = tile.getContext("2d");
  pen.scale(2, 2);
  pen.fillStyle = ground;
  pen.fillRect(0, 0, 6, 6);
  pen.strokeStyle = line;
  pen.globalAlpha = strength;
  for (const [x0, y0, x1, y1] of strokes) {
    pen.moveTo(x0, y0);
    pen.lineTo(x1, y1);
  }
  pen.stroke();
  const pattern = pen.createPattern(tile, "repeat");
  pattern.setTransform(new DOMMatrix().scale(0.5));
  return pattern;
}

export function readColours() {
  const style = getComputedStyle(document.documentElement);
  const names = "paper wash rule ink muted bad unknown sans reserved on-reserved borrowed on-borrowed checkpoint restart lost hatch";
  for (const name of names.split(" ")) ink[name] = style.getPropertyValue(`--${name}`).trim();
  Object.assign(fills, {
    reserved: ink.reserved,
    borrowed: ink.borrowed,
    restart: hatched(ink.restart, ink.hatch, HATCHES.upright),
    checkpoint: hatched(ink.checkpoint, ink.hatch, HATCHES.dotted),
    lost: hatched(ink.lost, ink.hatch, HATCHES.rising),
    unreported: hatched("transparent", ink.paper, HATCHES.level, 1),
    closed: hatched(ink.wash, ink.muted, HATCHES.crossed),
    unknown: hatched(ink.paper, ink.unknown, HATCHES.rising),
  });
  fills.startup = fills.restart;
}

/** Sizes a canvas for the screen's density, clears it, and returns its pen. */
export function penFor(canvas, width, height) {
  const density = Math.max(2, devicePixelRatio);
  canvas.width = Math.round(width * density);
  canvas.height = Math.round(height * density);
  const pen = canvas.getContext("2d");
  pen.scale(density, density);
  pen.font = `11.5px ${ink.sans}`;
  pen.textBaseline = "middle";
  return pen;
}

export function box(pen, fill, x, y, width, height) {
  pen.fillStyle = fill;
  pen.fillRect(x, y, width, height);
}

/** Writes as much as fits in `room` pixels. */
export function write(pen, words, x, y, colour, room = Infinity, align = "left") {
  let shown = words.slice(0, 120);
  const width = pen.measureText(shown).width;
  if (width > room) {
    const letters = Math.floor((shown.length * (room - 10)) / width);
    if (letters < 2) return;
    shown = `${shown.slice(0, letters)}…`;
  }
  pen.fillStyle = colour;
  pen.textAlign = align;
  pen.fillText(shown, x, y);
}

/** A flag at the notice, and a line from there to the run's end. */
export function paintNotice(pen, x, y, width) {
  const flag = new Path2D(`M${x - 4} ${y - 1}h8l-4 8z`);
  pen.strokeStyle = ink.paper;
  pen.lineWidth = 2;
  pen.stroke(flag);
  box(pen, ink.ink, x, y - 1, width, 2.5);
  pen.fill(flag);
}

export function paintBroken(pen, x, y) {
  pen.fillStyle = ink.bad;
  pen.strokeStyle = ink.paper;
  pen.lineWidth = 1.5;
  const disc = new Path2D();
  disc.arc(x, y, 6, 0, 2 * Math.PI);
  pen.fill(disc);
  pen.stroke(disc);
  pen.stroke(new Path2D(`M${x - 2.5} ${y - 2.5}l5 5m0 -5l-5 5`));
}

export function drawLegend() {
  const { runs, lanes } = scene;
  const kinds = new Set(runs.flatMap((run) => run.spans.map((span) => span.kind)));
  const spelt = lanes.flatMap((lane) => lane.spells);
  const swatch = (...layers) => (pen) => layers.forEach((fill) => box(pen, fills[fill], 0, 0, 22, 13));
  const entries = [
    ["Reserved", true, swatch("reserved")],
    ["Borrowed or unreserved", true, swatch("borrowed")],
    ["Notice", true, (pen) => paintNotice(pen, 5, 4, 17)],
    ["Checkpoint", true, swatch("checkpoint")],
    ["Lost work", true, swatch("lost")],
    ["Start-up or restart", true, swatch("restart")],
    ["Unreported", kinds.has("unreported"), swatch("borrowed", "unreported")],
    ["Host down or in maintenance", spelt.some((spell) => spell.closed), swatch("closed")],
    ["Unknown", spelt.some((spell) => spell.known === false), swatch("unknown")],
    ["Broken promise", runs.some((run) => run.broken), (pen) => paintBroken(pen, 14, 6.5)],
  ];
  const items = entries.filter(([, shown]) => shown).map(([name, , paint]) => {
    const canvas = h("canvas", { "aria-hidden": "true" });
    paint(penFor(canvas, 22, 13));
    return h("li", {}, canvas, name);
  });
  byId("legend").replaceChildren(...items);
}
