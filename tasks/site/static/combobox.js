// An ARIA combobox whose options come from the server. Only choosing an option gives it a value.
import { $, latestOnly } from "./page.js";

/** `root` holds the text input, a hidden input for the value and a listbox. `path` gives [{value, label}]. */
export function combobox(root, path) {
  const [input, chosen, list] = ["[role=combobox]", "[type=hidden]", "[role=listbox]"].map((part) => $(part, root));
  const search = latestOnly();
  let options = [];
  let active = -1;

  function show(found) {
    [options, active] = [found, -1];
    list.replaceChildren(...found.map((option, index) => {
      const item = document.createElement("li");
      Object.assign(item, { role: "option", id: `${list.id}-${index}`, textContent: option.label });
      item.onclick = () => choose(option);
      return item;
    }));
    list.hidden = !found.length;
    input.ariaExpanded = String(!list.hidden);
    input.removeAttribute("aria-activedescendant");
  }

  function choose(option) {
    [input.value, chosen.value] = [option.label, option.value];
    show([]);
  }

  async function suggest() {
    const found = await search(path, { q: input.value });
    if (document.activeElement === input && !chosen.value) show(found);
  }

  input.oninput = () => {
    chosen.value = "";
    show([]);
    suggest();
  };
  input.onclick = suggest;
  input.onblur = () => show([]);
  list.onmousedown = (event) => event.preventDefault(); // Keeps the focus, and so the list, until the click.
  input.onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (event.key === "Escape") show([]);
    if (!options.length || !(step || event.key === "Enter")) return;
    event.preventDefault();
    if (!step) return choose(options[Math.max(active, 0)]);
    active = Math.min(Math.max(active + step, 0), options.length - 1);
    [...list.children].forEach((item, index) => (item.ariaSelected = String(index === active)));
    input.setAttribute("aria-activedescendant", list.children[active].id);
  };
}
