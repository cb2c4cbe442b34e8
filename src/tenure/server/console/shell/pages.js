// Every page, and the action that a principal needs to be shown it.

import { h } from "../report/dom.js";
import { href } from "../core/address.js";
import { may, me } from "../core/session.js";
import { invoicePage } from "../pages/invoice.js";
import { calendarPage } from "../pages/calendar.js";
import { effectsPage } from "../pages/effects.js";
import { evidencePage } from "../pages/evidence.js";
import { hostPage } from "../pages/host.js";
import { jobPage } from "../pages/job.js";
import { jobsPage } from "../pages/jobs.js";
import { mapPage } from "../pages/map.js";
import { overviewPage } from "../pages/overview.js";
import { prerequisitesPage } from "../pages/prerequisites.js";
import { proposalsPage } from "../pages/proposals.js";
import { queuePage } from "../pages/queue.js";
import { reservePage } from "../pages/reserve.js";
import { submitPage } from "../pages/submit.js";
import { timelinePage } from "../pages/timeline.js";
import { usagePage } from "../pages/usage.js";

/** One with a `group` is in the menu. Any other is `under` one that is, and may take `names` after its own. */
const PAGES = [
  { name: "overview", group: "Pool", title: "Overview", needs: "read_pool", show: overviewPage },
  { name: "map", group: "Pool", title: "Map", needs: "read_pool", show: mapPage },
  { name: "jobs", group: "Work", title: "Jobs", needs: "read_jobs", show: jobsPage },
  { name: "submit", group: "Work", title: "New job", needs: "quote", show: submitPage },
  { name: "queue", group: "Work", title: "Queue", needs: "read_jobs", show: queuePage },
  { name: "timeline", group: "Work", title: "Timeline", needs: "read_jobs", show: timelinePage },
  { name: "calendar", group: "Work", title: "Reservations", needs: "read_reservations", show: calendarPage },
  { name: "proposals", group: "Decide", title: "Proposals", needs: "read_proposals", show: proposalsPage },
  { name: "effects", group: "Decide", title: "Unknown effects", needs: "read_pool", show: effectsPage },
  { name: "prerequisites", group: "Decide", title: "Prerequisites", needs: "read_pool", show: prerequisitesPage },
  { name: "usage", group: "Account", title: "Usage", needs: "read_invoices", show: usagePage },
  { name: "invoice", group: "Account", title: "Invoice", needs: "read_invoices", show: invoicePage },
  { name: "evidence", group: "Account", title: "Evidence", needs: "read_evidence", show: evidencePage },
  { name: "hosts", names: 1, under: "map", title: "Host", needs: "read_pool", show: hostPage },
  { name: "jobs", names: 2, under: "jobs", title: "Job", needs: "read_jobs", show: jobPage },
  { name: "reserve", under: "calendar", title: "New reservation", needs: "quote", show: reservePage },
];

export const menuPages = () => PAGES.filter((page) => page.group && may(page.needs));

function deadEnd(title, why) {
  const home = menuPages().length > 0 && h("p", {}, h("a", { href: href([]) }, "Go to your first page"));
  return { title, show: () => [h("h1", {}, title), h("p", {}, why), home] };
}

export function pageAt([name, ...names]) {
  const page = name ? PAGES.find((each) => each.name === name && (each.names ?? 0) === names.length) : menuPages()[0];
  if (!page) return deadEnd("No such page", name ? "Nothing has this address." : "No page is open to you.");
  if (!may(page.needs)) return deadEnd("Not open to you", `As ${me().role}, you lack the action ${page.needs}.`);
  return { under: page.name, ...page, title: names.at(-1) ?? page.title };
}
