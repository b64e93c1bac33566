// The list of flights. Choosing a fare starts a booking.
import { $, dollars, post, stamp } from "/shared/page.js";
import { results } from "/shared/results.js";

const form = $("form");

function fareButton(flight, [fare, price]) {
  const button = stamp("fare", { name: fare, price: price === null ? "Sold out" : dollars(price) });
  button.disabled = price === null;
  button.onclick = async () => {
    const { id } = await post("/api/bookings", { ...Object.fromEntries(new FormData(form)), flight: flight.id, fare });
    location.assign(`/checkout/${id}`);
  };
  return button;
}

results(form, "/api/flights", "flight", ({ flights }) => flights.map((flight) => {
  const item = stamp("flight", { ...flight, name: `${flight.airline} ${flight.id}` });
  item.append(...Object.entries(flight.fares).map((fare) => fareButton(flight, fare)));
  return item;
}));
