// The report's script. The modules that it imports only declare; here the page comes alive.

import { drawn } from "./data.js";
import { byId } from "./dom.js";
import { openJob } from "./job.js";
import { startJobs, startTables } from "./lists.js";
import { showScene, startTimeline } from "./timeline.js";

startTimeline(byId("drawn"), openJob);
showScene(drawn);
startJobs();
startTables();
byId("job").addEventListener("click", (event) => event.target === byId("job") && byId("job").close());
document.body.dataset.ready = "";
