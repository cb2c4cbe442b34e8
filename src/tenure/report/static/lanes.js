// The hosts and their runs. Only what is in sight is drawn, so the canvas stays small for any pool.

import { byId } from "./dom.js";
import { box, fills, ink, paintBroken, paintNotice, penFor, write } from "./paint.js";
import { moment, scene } from "./scene.js";
import { view } from "./view.js";
import { about, clamp, counted } from "./words.js";

const SIGHT = 620;
export const sheet = { stretch: 1, row: 1, height: 0, scrolled: 0 };

export function layOutLanes() {
  const { lanes } = scene;
  const rows = lanes.reduce((sum, lane) => sum + lane.rows, 0);
  const gap = clamp(SIGHT / lanes.length / 6, 0.5, 6);
  sheet.row = clamp((SIGHT - gap * (lanes.length + 1)) / rows, 0.4, clamp(256 / rows, 8, 16)) * sheet.stretch;
  const least = Math.min(32, (SIGHT / lanes.length - gap) * sheet.stretch);
  let y = gap;
  for (const [index, lane] of lanes.entries()) {
    if (lane.pooled && !lanes[index - 1]?.pooled) y += 2 * gap;
    lane.top = y;
    lane.height = Math.max(lane.rows * sheet.row, lane.pooled ? Math.min(22, least) : least);
    y += lane.height + gap;
  }
  sheet.height = Math.ceil(y);
  byId("hosts-height").style.height = `${sheet.height}px`;
}

export function labelWidth(width) {
  const longest = scene.lanes.reduce((most, lane) => Math.max(most, lane.name.length), 5);
  return Math.round(Math.min(longest * 6.6 + 12, 170, width * 0.27));
}

/** A band's top and height, in the sheet's pixels. */
export function place([index, row, rows]) {
  const lane = scene.lanes[index];
  const each = lane.height / lane.rows;
  return [lane.top + row * each, rows * each];
}

/** The left edge and width of a stretch of time, cut to the plot. */
export function across({ start, end }) {
  const x = Math.max(view.left, view.x(start));
  return [x, Math.min(view.right, view.x(end)) - x];
}

export const inView = ({ start, end }) => end >= view.from && start <= view.to;
export const isLit = (job) => !view.tenant || job.tenant === view.tenant;

function paintRun(pen, run, y, tall) {
  const [x, wide] = across(run);
  const width = wide > 4 ? wide - 1 : Math.max(wide, 0.5);
  const height = tall > 4 ? tall - 1 : tall;
  const kind = run.reservation ? "reserved" : "borrowed";
  box(pen, fills[kind], x, y, width, height);
  // In a tall bar the phases keep to the foot, so that its name and its kind still show.
  const foot = height >= 26 ? Math.min(18, height * 0.42) : height;
  let labelAt = x + 5;
  for (const span of run.spans) {
    const [from, length] = across(span);
    if (length < 0.2) continue;
    box(pen, fills[span.kind], from, y + height - foot, Math.max(length, 1), foot);
    if (foot === height && from < labelAt) labelAt = from + length + 5;
  }
  if (height >= 11 && width > 28) {
    const middle = foot === height ? height / 2 : Math.min(12, (height - foot) / 2 + 1);
    write(pen, run.job.name, labelAt, y + middle + 0.5, ink[`on-${kind}`], x + width - labelAt - 3);
  }
}

function paintSpell(pen, lane, spell) {
  const [x, width] = across(spell);
  if (width <= 0) return;
  const fill = spell.closed ? fills.closed : !spell.known ? fills.unknown : spell.said === "free" ? ink.wash : ink.rule;
  box(pen, fill, x, lane.top, Math.max(width - 1, 0.5), lane.height);
  if (lane.height < 12 || width < 36) return;
  const middle = lane.top + lane.height / 2;
  const patterned = spell.closed || !spell.known;
  if (patterned) box(pen, ink.paper, x + 2, middle - 7, Math.min(width - 4, pen.measureText(spell.said).width + 6), 14);
  write(pen, spell.said, x + 5, middle + 0.5, ink.ink, width - 8);
}

function paintLanes(pen, inSight) {
  const { lanes } = scene;
  let labelled = -Infinity;
  for (const [index, lane] of lanes.entries()) {
    if (!inSight(lane.top, lane.height)) continue;
    box(pen, ink.wash, view.left, lane.top, view.right - view.left, lane.height);
    if (index && lane.domain !== lanes[index - 1].domain) box(pen, ink.rule, 0, lane.top - 1, view.left - 4, 1);
    const middle = lane.top + lane.height / 2;
    if (middle - labelled >= 13 && middle - sheet.scrolled >= 5) {
      write(pen, lane.name, view.left - 8, middle, lane.pooled ? ink.muted : ink.ink, view.left - 8, "right");
      labelled = middle;
    }
  }
}

export function drawLanes(width) {
  const height = Math.min(sheet.height, SIGHT + 18);
  const pen = penFor(byId("lanes"), width, height);
  sheet.scrolled = byId("hosts").scrollTop;
  pen.translate(0, -sheet.scrolled);
  const inSight = (top, tall) => top + tall >= sheet.scrolled && top <= sheet.scrolled + height;

  paintLanes(pen, inSight);
  for (const { x } of view.ticks()) box(pen, ink.rule, x, sheet.scrolled, 0.5, height);
  for (const lane of scene.lanes) {
    if (inSight(lane.top, lane.height)) for (const spell of lane.spells) paintSpell(pen, lane, spell);
  }
  const marked = [];
  for (const run of scene.runs) {
    if (!inView(run)) continue;
    pen.globalAlpha = isLit(run.job) ? 1 : 0.18;
    for (const band of run.bands) {
      const [y, tall] = place(band);
      if (!inSight(y, tall)) continue;
      paintRun(pen, run, y, tall);
      if (isLit(run.job) && (run.broken || run.notice !== null || run.job === view.selected?.job)) marked.push([run, y, tall]);
    }
  }
  pen.globalAlpha = 1;
  for (const each of marked) paintMarks(pen, ...each);
  paintBreaches(pen, marked);
}

function paintMarks(pen, run, y, tall) {
  const [x, width] = across(run);
  if (run.job === view.selected?.job) {
    pen.strokeStyle = ink.ink;
    pen.lineWidth = run === view.selected ? 2 : 1;
    pen.strokeRect(x, y, Math.max(width - 1, 1), Math.max(tall - 1, 1));
  }
  if (run.notice !== null && run.notice >= view.from && run.notice <= view.to && tall >= 6) {
    paintNotice(pen, view.x(run.notice), y, x + width - view.x(run.notice));
  }
}

/** One mark for each patch of the canvas, since a heap of them hides its own shape. */
function paintBreaches(pen, marked) {
  const patches = new Set();
  for (const [run, y, tall] of marked) {
    if (!run.broken || y !== place(run.bands[0])[0]) continue;
    const [x] = across(run);
    const patch = `${Math.round(x / 12)} ${Math.round(y / 12)}`;
    if (!patches.has(patch)) paintBroken(pen, x, y + tall / 2);
    patches.add(patch);
  }
}

/** What lies under a point of the canvas: a run, a spell, or only a lane. */
export function find(x, canvasY) {
  const y = canvasY + sheet.scrolled;
  const index = scene.lanes.findIndex((lane) => y >= lane.top && y <= lane.top + lane.height);
  if (index < 0) return {};
  const lane = scene.lanes[index];
  if (x < view.left) return { lane };
  const covers = (band) => {
    const [top, tall] = place(band);
    return band[0] === index && y >= top - 0.5 && y <= top + tall + 0.5;
  };
  const near = (slack) => (each) => x >= view.x(each.start) - slack && x <= view.x(each.end) + slack;
  const close = scene.runs.filter(near(2)).filter((run) => run.bands.some(covers));
  return { lane, run: close.find(near(0)) ?? close[0], spell: lane.spells.find(near(0)) };
}

export function describeRun(run, time) {
  const span = run.spans.find((each) => each.start <= time && time < each.end);
  const hosts = new Set(run.bands.map(([lane]) => scene.lanes[lane].name));
  return [
    run.job.name,
    `${run.job.tenant}, ${run.serviceClass}, ${run.reservation ? `under ${run.reservation}` : "outside any reservation"}`,
    `${counted(run.gpus, "GPU")} on ${hosts.size > 3 ? counted(hosts.size, "host") : [...hosts].join(", ")}`,
    `${moment(run.start)}, for ${about(run.end - run.start)}: ${run.ended ?? "still running"}`,
    run.notice !== null && `Given notice at ${moment(run.notice)}`,
    span && `Here: ${span.kind}, ${about(span.end - span.start)}`,
    run.broken && "A promise was broken",
  ].filter(Boolean).join("\n");
}
