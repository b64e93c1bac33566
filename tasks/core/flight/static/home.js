// The search form.
import { combobox } from "/shared/combobox.js";
import { $, showErrors } from "/shared/page.js";
import { datePicker } from "./calendar.js";

const form = $("form");
const values = () => Object.fromEntries(new FormData(form));
document.querySelectorAll(".combo").forEach((root) => combobox(root, "/api/airports"));
datePicker($("#day-field"));
datePicker($("#back-field"));

form.onchange = window.onpageshow = () => ($("#back-field").hidden = values().trip !== "round");
form.onsubmit = (event) => {
  const { trip, origin, destination, day, back } = values();
  const errors = {};
  if (!origin) errors.origin = "Choose a suggested airport.";
  if (!destination) errors.destination = "Choose a suggested airport.";
  else if (destination === origin) errors.destination = "Choose another airport.";
  if (!day) errors.day = "Choose a date.";
  if (trip === "round" && (!back || back < day)) errors.back = "Choose a return date.";
  if (showErrors(form, errors)) event.preventDefault();
};
