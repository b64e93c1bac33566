// A date picker in a dialog. Its today is the site's, never the machine's.
import { $ } from "/shared/page.js";

const dialog = $("dialog");
const [previous, heading, next] = $("header", dialog).children;
const iso = (day) => day.toISOString().slice(0, 10);
const spell = (day, parts) => day.toLocaleDateString("en-US", { timeZone: "UTC", ...parts });

function showMonth(year, month, choose) {
  const on = (number) => new Date(Date.UTC(year, month, number));
  const days = [];
  for (let number = 1; on(number).getUTCDate() === number; number++) {
    const button = document.createElement("button");
    button.textContent = number;
    button.ariaLabel = spell(on(number), { dateStyle: "long" });
    button.disabled = iso(on(number)) < dialog.dataset.first || iso(on(number)) > dialog.dataset.last;
    button.onclick = () => choose(iso(on(number)), button.ariaLabel);
    days.push(button);
  }
  days[0].style.gridColumnStart = on(1).getUTCDay() + 1;
  $("#days").replaceChildren(...days);
  heading.textContent = spell(on(1), { month: "long", year: "numeric" });
  previous.disabled = iso(on(1)) <= dialog.dataset.first;
  next.disabled = iso(on(days.length)) >= dialog.dataset.last;
  previous.onclick = () => showMonth(year, month - 1, choose);
  next.onclick = () => showMonth(year, month + 1, choose);
}

/** `root` holds the read-only input that opens the picker, and a hidden one for the ISO date. */
export function datePicker(root) {
  const [shown, chosen] = root.querySelectorAll("input");
  shown.onclick = () => {
    const start = new Date(chosen.value || dialog.dataset.first);
    showMonth(start.getUTCFullYear(), start.getUTCMonth(), (value, label) => {
      [chosen.value, shown.value] = [value, label];
      dialog.close();
    });
    dialog.showModal();
  };
  shown.onkeydown = (event) => {
    if (!["Enter", " ", "ArrowDown"].includes(event.key)) return;
    event.preventDefault();
    shown.click();
  };
}
