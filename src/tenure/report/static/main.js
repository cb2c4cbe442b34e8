// The scripts before this one only declare; here the page comes alive.

startTimeline();
startJobs();
startTables();
byId("job").addEventListener("click", (event) => event.target === byId("job") && byId("job").close());
document.body.dataset.ready = "";
