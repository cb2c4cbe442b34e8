// What the timeline draws. The report sets it once, and the console at every change.

import { utc } from "./words.js";

/** Every time but `start` counts from it. */
export const scene = {
  start: 0,
  length: 0,
  gpus: 0,
  /** Each has a name, a domain, a number of rows, and spells of being closed or, if it is `pooled`, held. */
  lanes: [],
  /** In order of start. Each has bands: a lane, a first row and a number of rows. */
  runs: [],
  /** Each is a start, an end and a number of GPUs. */
  waits: [],
};

export const moment = (time) => utc(scene.start + time);
