// A paged list of results that follows a form of filters.
import { $, latestOnly } from "./page.js";

/** `draw` turns a reply from `path` into list items. `noun` names them in the count. */
export function results(form, path, noun, draw) {
  const [list, status, pager] = ["#results", "[role=status]", ".pager"].map((part) => $(part));
  const [previous, place, next] = pager.children;
  const search = latestOnly();

  async function show(page, filters = Object.fromEntries(new FormData(form))) {
    list.replaceChildren();
    list.ariaBusy = pager.hidden = true;
    status.textContent = "Loading…";
    const reply = await search(path, { ...filters, page });
    list.replaceChildren(...draw(reply));
    list.ariaBusy = pager.hidden = false;
    status.textContent = `${reply.total} ${noun}${reply.total === 1 ? "" : "s"} found`;
    place.textContent = `Page ${reply.page} of ${reply.pages}`;
    previous.disabled = reply.page === 1;
    next.disabled = reply.page === reply.pages;
    previous.onclick = () => show(reply.page - 1, filters);
    next.onclick = () => show(reply.page + 1, filters);
  }

  form.onsubmit = (event) => {
    event.preventDefault();
    show(1);
  };
  for (const control of form.elements) {
    if (control.matches("select, [type=checkbox]")) control.onchange = () => show(1);
  }
  show(1);
}
