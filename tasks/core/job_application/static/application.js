// The application's steps. The server validates and saves each before the next appears.
import { combobox } from "/shared/combobox.js";
import { $, post, showErrors, stamp } from "/shared/page.js";

const STEPS = ["contact", "experience", "eligibility", "submit", "sent"];
const forms = []; // Kept, so that going back finds what was entered.

function show(index, entries) {
  if (!forms[index] || STEPS[index] === "submit") forms[index] = build(index, entries);
  $("#step").replaceChildren(forms[index]);
  $("progress").value = index + 1;
}

function build(index, entries) {
  const form = stamp(STEPS[index], entries);
  if ($(".combo", form)) combobox($(".combo", form), "/api/cities");
  $(".quiet", form)?.addEventListener("click", () => show(index - 1));
  form.onsubmit = async (event) => {
    event.preventDefault();
    const forward = $("button:not(.quiet)", form);
    forward.disabled = true;
    const reply = await post(`/api/applications/${$("main").dataset.job}/${STEPS[index]}`, new FormData(form));
    forward.disabled = false;
    if (!showErrors(form, reply.errors)) show(index + 1, reply.entries);
  };
  return form;
}

show(0);
