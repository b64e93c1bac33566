// What the sites' scripts share: requests, filling <template>s with text, and showing a form's errors.

export const $ = (selector, root = document) => root.querySelector(selector);
export const dollars = (amount) => `$${amount.toLocaleString("en-US")}`;

export async function get(path, query = {}) {
  const search = String(new URLSearchParams(query));
  return (await fetch(search ? `${path}?${search}` : path)).json();
}

export async function post(path, body = {}) {
  const request = body instanceof FormData
    ? { body }
    : { body: JSON.stringify(body), headers: { "Content-Type": "application/json" } };
  return (await fetch(path, { method: "POST", ...request })).json();
}

/** A `get` whose overtaken calls never resolve, so that a slow reply cannot overwrite a newer one. */
export function latestOnly() {
  let newest = 0;
  return (path, query) => {
    const mine = ++newest;
    return new Promise((resolve) => get(path, query).then((reply) => mine === newest && resolve(reply)));
  };
}

/** Set the text of each `[data-slot]` under `root`. A slot whose value is null is removed. */
export function fill(root, values) {
  for (const slot of root.querySelectorAll("[data-slot]")) {
    const value = values[slot.dataset.slot];
    if (value === null) slot.remove();
    else if (value !== undefined) slot.textContent = value;
    slot.removeAttribute("data-slot");
  }
  return root;
}

export const stamp = (id, values = {}) =>
  fill(document.getElementById(id).content.firstElementChild.cloneNode(true), values);

/** Show `errors`, a message by field name, beside the fields. Returns whether there were any. */
export function showErrors(form, errors = {}) {
  form.querySelectorAll(".error").forEach((old) => old.remove());
  form.querySelectorAll("[aria-invalid]").forEach((field) => field.removeAttribute("aria-invalid"));
  for (const [name, textContent] of Object.entries(errors)) {
    const field = $(`[name="${name}"]`, form);
    const message = Object.assign(document.createElement("p"), { className: "error", role: "alert", textContent });
    field?.setAttribute("aria-invalid", "true");
    (field?.closest("div, fieldset") ?? form).append(message);
  }
  return Object.keys(errors).length > 0;
}
