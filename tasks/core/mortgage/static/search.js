// The search for homes.
import { combobox } from "/shared/combobox.js";
import { $, dollars, showErrors, stamp } from "/shared/page.js";
import { results } from "/shared/results.js";

const form = $("form");
combobox($(".combo"), "/api/cities");
results(form, "/api/homes", "home", ({ homes }) => {
  const unchosen = $("#city").value && !$("[name=city]").value;
  showErrors(form, unchosen ? { city: "Choose a suggested city. Showing all cities." } : {});
  return homes.map((home) => {
    const card = stamp("home", {
      label: home.sponsored ? "Sponsored" : null,
      price: dollars(home.price),
      summary: `${home.kind} · ${home.beds} bd · ${home.baths} ba · ${home.area.toLocaleString("en-US")} sq ft`,
      address: `${home.address}, ${home.city}`,
    });
    $("a", card).href = `/homes/${home.id}`;
    $("img", card).src = `/photos/${home.id}.svg`;
    return card;
  });
});
