// A job's runs: where each was, what its time went on, and whether its promises were kept.

import { cell, h, table, verdict } from "../../report/dom.js";
import { bar, legend, row, small } from "../../parts/layout.js";
import { KINDS } from "../../parts/lines.js";
import { instant, lasting, some, when } from "../../parts/spelling.js";

const TONES = { kept: "good", broken: "bad", not_evidenced: "unknown", not_promised: "none" };
const COLUMNS = { Started: "", Where: "", "Its time": "wide", Ended: "", Promises: "" };

function runRow(run) {
  const spans = run.spans.map(({ kind, start, end }) => [kind, instant(end) - instant(start)]);
  const promises = Object.entries(run.promises).filter(([, found]) => found);
  return row(
    run.start,
    cell("", when(run.start), small(run.reservation ? `under ${run.reservation}` : run.class)),
    cell("", some(Object.keys(run.hosts), 4), run.model && small(run.model)),
    cell(
      "",
      bar(
        spans,
        spans.reduce((sum, [, length]) => sum + length, 0),
      ),
      small(lasting(run.start, run.end ?? undefined)),
    ),
    cell(
      "",
      run.ended ?? "still running",
      run.exit_code !== null && small(`exit code ${run.exit_code}`),
      run.notice && small("notice at ", when(run.notice)),
    ),
    cell(
      "nowrap",
      promises.map(([promise, found]) => h("div", {}, verdict(TONES[found], `${promise} ${found.replace("_", " ")}`))),
    ),
  );
}

export function runsTable(runs) {
  const kinds = new Set(runs.flatMap((run) => run.spans.map((span) => span.kind)));
  return [table("Runs", COLUMNS, runs.map(runRow)), legend(Object.entries(KINDS).filter(([kind]) => kinds.has(kind)))];
}
