// The checkout's steps, and the charges so far.
import { $, get, post, showErrors, stamp } from "/shared/page.js";

const path = `/api/bookings/${$("#step").dataset.booking}`;
const FOLLOWING = { extras: "passenger", passenger: "payment", payment: "paid" };
const forms = {}; // Kept, so that going back finds what was entered.

function show(step, booking) {
  const total = Object.values(booking.cents).reduce((sum, cents) => sum + cents);
  const lines = { ...booking.cents, [booking.passenger ? "Total" : "Subtotal"]: total };
  $("dl").replaceChildren();
  for (const [name, cents] of Object.entries(lines)) {
    $("dl").appendChild(document.createElement("dt")).textContent = name;
    $("dl").appendChild(document.createElement("dd")).textContent = `$${(cents / 100).toFixed(2)}`;
  }
  const who = booking.passenger;
  if (!forms[step] || step === "payment") {
    forms[step] = stamp(step, { traveller: who && `${who.first_name} ${who.last_name}, born ${who.born}, ${who.email}` });
  }
  const form = forms[step];
  const back = $(".quiet", form);
  if (back) back.onclick = () => show(back.value, booking);
  form.onsubmit = async (event) => {
    event.preventDefault();
    const forward = $("button:not(.quiet)", form);
    forward.disabled = true;
    const reply = await post(path, { step, ...Object.fromEntries(new FormData(form)) });
    forward.disabled = false;
    if (!showErrors(form, reply.errors)) show(FOLLOWING[step], reply);
  };
  $("#step").replaceChildren(form);
}

get(path).then((booking) => show(booking.step, booking));
