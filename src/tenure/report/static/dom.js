// Building the page. Text goes in only as text nodes, so a name is never markup.

const byId = (id) => document.getElementById(id);

function h(tag, attributes = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else if (value) node.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child !== null) node.append(child);
  return node;
}

const cell = (kind, ...children) => h("td", { class: kind }, ...children);
const link = (text, click) => h("button", { class: "link", click }, text);

function verdict(tone, text) {
  const mark = h("span", { class: "mark", "aria-hidden": "true" }, data.marks[tone]);
  return h("span", { class: `verdict ${tone}` }, mark, text);
}

/** `columns` maps each heading to its class. */
function table(label, columns, rows, kind = "") {
  const headings = Object.entries(columns).map(([name, style]) => h("th", { class: style, scope: "col" }, name));
  const made = h("table", { class: kind }, h("thead", {}, h("tr", {}, headings)), h("tbody", {}, rows));
  return h("div", { class: "scroll", role: "region", tabindex: "0", "aria-label": label }, made);
}

const PAGE = 20;

/** Shows a list in a table, a page at a time. Returns the function that sets the list. */
function pager(target, row) {
  let items = [];
  let first = 0;
  const where = h("span", { role: "status" });
  const back = h("button", { click: () => show(first - PAGE) }, "Previous");
  const next = h("button", { click: () => show(first + PAGE) }, "Next");
  const controls = h("div", { class: "pager" }, where, back, next);
  target.parentNode.after(controls);

  function show(from) {
    first = from;
    const last = Math.min(items.length, first + PAGE);
    target.tBodies[0].replaceChildren(...items.slice(first, last).map(row));
    where.textContent = items.length ? `${figure(first + 1)} to ${figure(last)} of ${figure(items.length)}` : "None";
    back.disabled = first === 0;
    next.disabled = last === items.length;
    back.hidden = next.hidden = items.length <= PAGE;
    controls.hidden = items.length > 0 && items.length <= PAGE;
  }

  return (list) => {
    items = list;
    show(0);
  };
}

const SECOND = 1000;
const MINUTE = 60 * SECOND;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;

const clamp = (value, low, high) => Math.max(low, Math.min(high, value));
const figure = (value) => value.toLocaleString("en-US", { maximumFractionDigits: 1 });
const counted = (many, noun) => `${figure(many)} ${noun}${many === 1 ? "" : "s"}`;
const moment = (time) => new Date(data.start + time).toISOString().slice(0, 19).replace("T", " ");

/** To the two largest units. */
function about(length) {
  if (length > 0 && length < SECOND) return `${length}ms`;
  const units = [["d", DAY], ["h", HOUR], ["m", MINUTE], ["s", SECOND]];
  const largest = units.findIndex(([, size]) => length >= size || size === SECOND);
  const parts = units.slice(largest, largest + 2).map(([unit, size], index) => {
    const many = Math.floor((index ? length % units[largest][1] : length) / size);
    return many || !index ? `${many}${unit}` : "";
  });
  return parts.join(" ").trim();
}
