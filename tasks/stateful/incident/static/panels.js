// Fill each list when it first comes into view, and switch between a service's tabs.
import { $, get, stamp } from "/shared/page.js";

function loadVisible() {
  for (const list of document.querySelectorAll("[data-source]")) {
    if (!list.closest("[hidden]")) load(list);
  }
}

async function load(list) {
  const { source, row: template } = list.dataset;
  delete list.dataset.source;
  for (const row of await get(source)) {
    const item = stamp(template, row);
    $("a", item)?.setAttribute("href", `/services/${row.service}`);
    list.append(item);
  }
  list.ariaBusy = "false";
}

const tabs = document.querySelectorAll("[role=tab]");
for (const chosen of tabs) {
  chosen.onclick = () => {
    for (const tab of tabs) {
      tab.ariaSelected = String(tab === chosen);
      document.getElementById(tab.getAttribute("aria-controls")).hidden = tab !== chosen;
    }
    loadVisible();
  };
}
loadVisible();
