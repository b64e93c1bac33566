// The payment calculator. Its last estimate stays on show until the new one arrives.
import { $, dollars, latestOnly, showErrors } from "/shared/page.js";

const [form, amount, percent, estimate] = ["form", "#amount", "#percent", "section"].map((part) => $(part));
const price = Number(form.dataset.price);
const request = latestOnly();
const read = (input) => Number(input.value.replace(/[$,%\s]/g, ""));
const cell = (tag, textContent) => Object.assign(document.createElement(tag), { textContent });

async function recalculate() {
  estimate.ariaBusy = true;
  const share = read(percent);
  const { costs, errors } = await request(`/api/homes/${form.dataset.home}/estimate`, { down_percent: percent.value });
  estimate.ariaBusy = false;
  if (showErrors(form, errors)) return;
  const lines = Object.entries(costs);
  const total = lines.reduce((sum, [, cost]) => sum + cost, 0);
  $("dl").replaceChildren(...lines.flatMap(([name, cost]) => [cell("dt", name), cell("dd", dollars(cost))]));
  $(".total").replaceChildren(`Total monthly payment with ${share}% down: `, cell("b", dollars(total)));
}

amount.oninput = () => (percent.value = Number((100 * read(amount) / price).toFixed(4)) || 0);
percent.oninput = () => (amount.value = Math.round(price * read(percent) / 100) || 0);
form.onsubmit = (event) => {
  event.preventDefault();
  recalculate();
};
recalculate();
