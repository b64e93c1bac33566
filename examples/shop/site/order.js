// Price an uploaded order from the table.
const cells = [...document.querySelectorAll("tr")].map((row) => row.cells);
const prices = new Map(cells.map(([tea, price]) => [tea.textContent, Number(price.textContent.slice(1))]));

document.querySelector("input").onchange = async ({ target }) => {
  const teas = (await target.files[0].text()).split(/\s+/).filter((tea) => prices.has(tea));
  const total = teas.reduce((sum, tea) => sum + prices.get(tea), 0);
  location.hash = "receipt";
  document.querySelector("#receipt").textContent = `Order received: ${teas.length} packs. Total $${total.toFixed(2)}`;
};
