// The list of jobs.
import { $, stamp } from "/shared/page.js";
import { results } from "/shared/results.js";

results($("form"), "/api/jobs", "job", ({ jobs }) => jobs.map((job) => {
  const item = stamp("job", {
    ...job,
    summary: `${job.team} · ${job.location}`,
    reference: `${job.id} · Posted ${job.posted}`,
  });
  $("a", item).href = `/jobs/${job.id}`;
  return item;
}));
