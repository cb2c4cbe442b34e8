// Reads what `payload.py` wrote, and names the fields of each row.

export function readPayload(data) {
  const text = (number) => data.texts[number ?? 0];

  const jobs = data.jobs.map(([name, tenant, kind, size, state, submitted, waited, reason, excluded, broken, story]) => ({
    name,
    tenant: text(tenant),
    serviceClass: text(kind),
    size: text(size),
    state: text(state),
    submitted,
    waited,
    reason: text(reason),
    excluded,
    broken,
    story,
    runs: [],
    lines: [],
  }));

  const storyOf = (job) =>
    job.story.map(([event, at, said, stage, tone, other]) => ({
      event,
      at,
      said: text(said),
      stage: text(stage),
      tone: text(tone),
      other: jobs[other],
    }));

  /** In order of start. A band is a lane, a first row and a number of rows. */
  const runs = data.runs.map(([job, start, end, gpus, kind, reservation, ended, notice, broken, spans, bands]) => {
    const run = {
      job: jobs[job],
      start,
      end,
      gpus,
      serviceClass: text(kind),
      reservation: text(reservation),
      ended: text(ended),
      notice,
      broken,
      spans: spans.map(([what, from, to]) => ({ kind: text(what), start: from, end: to })),
      bands,
    };
    run.job.runs.push(run);
    return run;
  });

  const invoices = data.invoices.map((lines) =>
    lines.map(([job, events, ...said]) => {
      const [what, reason, clause, hours, rate, amount] = said.map(text);
      const line = { job: jobs[job], events, what, reason, clause, hours, rate, amount };
      line.job?.lines.push(line);
      return line;
    }),
  );

  /** One record of a pooled GPU as spells, each lasting until the record changes. */
  function spells(states, column) {
    const found = [];
    for (const state of states) {
      const [start, , , job, known] = state;
      const said = text(state[column]);
      if (found.at(-1)?.said === said) continue;
      if (found.length) found.at(-1).end = start;
      found.push({ start, end: data.length, said, known, job: column === 1 ? jobs[job] : undefined });
    }
    return found;
  }

  /** Hosts, then two lanes for each pooled GPU. */
  const lanes = [
    ...data.lanes.map(([name, domain, rows]) => ({ name, domain, rows, spells: [] })),
    ...data.pooled.flatMap(([gpu, states]) =>
      ["allocation", "attachment"].map((record, index) => ({
        name: `${text(gpu)} ${record}`,
        domain: text(gpu),
        rows: 1,
        pooled: true,
        spells: spells(states, index + 1),
      })),
    ),
  ];
  for (const [lane, start, end, said] of data.closures) lanes[lane].spells.push({ start, end, said, closed: true });

  const drawn = { start: data.start, length: data.length, gpus: data.gpus, waits: data.waits, lanes, runs };
  return { text, jobs, storyOf, invoices, drawn };
}
