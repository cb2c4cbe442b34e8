// Drives both charts by pointer, keyboard and buttons.

import { byId } from "./dom.js";
import { timelineMarkup } from "./figure.js";
import { across, describeRun, drawLanes, find, inView, isLit, labelWidth, layOutLanes, place, sheet } from "./lanes.js";
import { drawLegend, readColours } from "./paint.js";
import { moment, scene } from "./scene.js";
import { describeUse, drawUse, use, weighLoads } from "./use.js";
import { view } from "./view.js";
import { about, clamp, MINUTE } from "./words.js";

const MEDIA = [matchMedia("(prefers-color-scheme: dark)"), matchMedia("print")];

let frame = 0;
let onOpen;

function draw() {
  frame = 0;
  const width = byId("hosts")?.clientWidth;
  if (!width) return;
  byId("use").style.maxWidth = `${width}px`;
  view.left = labelWidth(width);
  view.right = width;
  drawUse(width);
  drawLanes(width);
  byId("range").textContent = `${moment(view.from)} to ${moment(view.to)}`;
}

function redraw() {
  frame ||= requestAnimationFrame(draw);
}

function restyle() {
  if (!byId("chart")) return;
  readColours();
  drawLegend();
  draw();
}

export function tip(words, x = 0, y = 0) {
  const node = byId("tip");
  node.textContent = words;
  node.style.left = `${clamp(x + 12, 0, byId("chart").clientWidth - node.offsetWidth)}px`;
  node.style.top = `${y + 16}px`;
}

function stretch(factor) {
  const hosts = byId("hosts");
  const middle = (hosts.scrollTop + hosts.clientHeight / 2) / sheet.height;
  sheet.stretch = clamp(sheet.stretch * factor, 1, 32);
  byId("shorter").disabled = sheet.stretch === 1;
  byId("taller").disabled = sheet.stretch === 32;
  layOutLanes();
  hosts.scrollTop = middle * sheet.height - hosts.clientHeight / 2;
  redraw();
}

/** Outlines a run, brings it into sight, and says what it is. */
function select(run) {
  view.selected = run;
  if (!inView(run)) view.pan(run.start - (view.from + view.to) / 2);
  const hosts = byId("hosts");
  const [top, tall] = run.bands.length ? place(run.bands[0]) : [0, 0];
  if (top < hosts.scrollTop || top + tall > hosts.scrollTop + hosts.clientHeight) hosts.scrollTop = top - 100;
  tip(describeRun(run), across(run)[0], hosts.offsetTop + top + Math.min(tall, 24) - hosts.scrollTop - 12);
  redraw();
}

function step(by) {
  const lit = scene.runs.filter((run) => isLit(run.job));
  const at = lit.indexOf(view.selected);
  const run = at < 0 ? lit.find(inView) : lit[at + by];
  if (run) select(run);
}

export function showOnTimeline(job) {
  const [from, to] = [job.submitted, job.runs.at(-1).end];
  const margin = Math.max((to - from) / 6, MINUTE);
  view.show(from - margin, to + margin);
  const tall = job.runs[0].bands.length ? place(job.runs[0].bands[0])[1] : Infinity;
  if (tall < 8) stretch(2 ** Math.ceil(Math.log2(8 / tall)));
  byId("hosts").focus({ preventScroll: true });
  byId("chart").scrollIntoView({ block: "center" });
  select(job.runs[0]);
}

const KEYS = {
  "+": () => view.zoom(2),
  "=": () => view.zoom(2),
  "-": () => view.zoom(0.5),
  0: () => view.show(0, view.whole()),
  ArrowLeft: () => view.pan((view.from - view.to) / 5),
  ArrowRight: () => view.pan((view.to - view.from) / 5),
  n: () => step(1),
  p: () => step(-1),
  Enter: () => view.selected && onOpen(view.selected.job),
  Escape: () => {
    view.selected = null;
    redraw();
  },
};

/** Tells a drag from a click, and zooms on Ctrl and the wheel, which is also what a pinch sends. */
function listen(canvas, { hover, drag, drop, click }) {
  let press = null;
  canvas.addEventListener("pointerdown", (event) => {
    if (event.button) return;
    press = { x: event.offsetX, time: view.time(event.offsetX), dragged: false };
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("pointermove", (event) => {
    if (press) press.dragged ||= Math.abs(event.offsetX - press.x) > 4;
    if (press?.dragged) drag(press, event.offsetX);
    tip(press ? "" : hover(event.offsetX, event.offsetY), event.offsetX, event.clientY - byId("chart").getBoundingClientRect().top);
  });
  canvas.addEventListener("pointerup", (event) => {
    if (press?.dragged) drop?.(press, event.offsetX);
    else if (press) click?.(event.offsetX, event.offsetY);
  });
  canvas.addEventListener("lostpointercapture", () => {
    press = use.dragged = null;
    redraw();
  });
  canvas.addEventListener("pointerleave", () => tip(""));
  const zoom = (event) => {
    if (!event.ctrlKey && !event.metaKey) return;
    event.preventDefault();
    view.zoom(2 ** clamp(-event.deltaY / 100, -1, 1), view.time(Math.max(view.left, event.offsetX)));
  };
  canvas.addEventListener("wheel", zoom, { passive: false });
}

function listenToCharts() {
  listen(byId("use"), {
    hover: (x) => (x < view.left ? "" : describeUse(x)),
    drag(press, x) {
      use.dragged = [press.x, x];
      redraw();
    },
    drop: (press, x) => view.show(Math.min(press.time, view.time(x)), Math.max(press.time, view.time(x))),
  });
  listen(byId("lanes"), {
    hover(x, y) {
      const { lane, run, spell } = find(x, y);
      byId("lanes").style.cursor = run || spell?.job ? "pointer" : "";
      if (run) return describeRun(run, view.time(x));
      if (spell) return `${lane.name}: ${spell.said}\n${moment(spell.start)}, for ${about(spell.end - spell.start)}`;
      return lane && !lane.pooled ? `${lane.name}\n${lane.domain}` : "";
    },
    drag: (press, x) => view.pan(press.time - view.time(x)),
    click(x, y) {
      const { run, spell } = find(x, y);
      view.selected = run;
      const job = (run ?? spell)?.job;
      if (job) onOpen(job);
    },
  });
  const hosts = byId("hosts");
  hosts.addEventListener("keydown", (event) => {
    if (!Object.hasOwn(KEYS, event.key) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    tip("");
    KEYS[event.key]();
  });
  hosts.addEventListener("scroll", redraw);
  hosts.addEventListener("blur", () => tip(""));
}

function listTenants() {
  const tenants = [...new Set([view.tenant, ...scene.runs.map((run) => run.job.tenant)])].filter(Boolean).sort();
  const { options } = byId("highlight");
  // Replacing the options would shut the list on somebody who is choosing from it.
  if (["", ...tenants].join() === [...options].map((each) => each.value).join() && options.length) return;
  const option = (tenant) => new Option(tenant || "every tenant", tenant, false, tenant === view.tenant);
  byId("highlight").replaceChildren(...["", ...tenants].map(option));
}

/** Draws another scene. A view of the whole stays whole, and any other stays on its stretch of time. */
export function showScene(next) {
  const whole = !view.to || view.to - view.from >= view.whole();
  const shift = scene.start - next.start;
  const was = view.selected;
  Object.assign(scene, next);
  view.selected = was && scene.runs.find((run) => run.job.name === was.job.name && run.start === was.start + shift);
  if (whole) view.show(0, view.whole());
  else view.pan(shift);
  weighLoads();
  layOutLanes();
  listTenants();
  restyle();
}

/** Builds the timeline in `holder`, which is in the page. `open` is given a chosen job. */
export function startTimeline(holder, open) {
  holder.replaceChildren(...timelineMarkup());
  onOpen = open;
  Object.assign(view, { from: 0, to: 0, tenant: "", selected: null, moved: redraw });
  sheet.stretch = 1;
  const buttons = {
    "zoom-in": KEYS["+"],
    "zoom-out": KEYS["-"],
    "zoom-all": KEYS[0],
    taller: () => stretch(2),
    shorter: () => stretch(0.5),
  };
  for (const [id, action] of Object.entries(buttons)) byId(id).addEventListener("click", action);
  byId("shorter").disabled = true;
  byId("highlight").addEventListener("change", (event) => {
    view.tenant = event.target.value;
    redraw();
  });
  listenToCharts();
  new ResizeObserver(([{ target }]) => target.clientWidth === view.right || redraw()).observe(byId("hosts"));
  for (const medium of MEDIA) medium.addEventListener("change", restyle);
}
