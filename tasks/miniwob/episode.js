// Start a MiniWoB++ page's episode from a seed, without its clock, and report its raw reward.
(() => {
  const seed = Number(document.currentScript.dataset.seed);
  // Some pages take their options from the query, such as "any link will do".
  core.QueryString = {};

  function start() {
    core.countdownTimer = () => {};
    // The same calls, in the same order, as the package's own driver: a seed gives the same problem.
    Math.seedrandom(seed);
    core.setDataMode("train");
    core.startEpisodeReal();
    // The id stays in place: endEpisode gives no reward once it is null.
    clearTimeout(core.EP_TIMER);
    core.hideDisplay();

    const endEpisode = core.endEpisode;
    core.endEpisode = (...args) => {
      if (WOB_DONE_GLOBAL) return;
      endEpisode(...args);
      report(WOB_RAW_REWARD_GLOBAL);
      core.cover_div.textContent = "ENDED";
      core.cover_div.onclick = null;
    };
  }

  // Synchronous, so that neither a reload nor the checker can overtake it.
  function report(reward) {
    const request = new XMLHttpRequest();
    request.open("POST", "/reward", false);
    request.send(JSON.stringify({ reward }));
  }

  // Added once the document is parsed, so that it runs after the page's own onload.
  addEventListener("DOMContentLoaded", () => addEventListener("load", start));
})();
