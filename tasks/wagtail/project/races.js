// Some of Wagtail's widgets act 100 ms late, which no person notices. A program on a fast machine gets ahead of
// them, and fails steps that pass on a slow one.

// The date picker opens even if the focus has moved on, and then stays open over the page.
jQuery(document).on("open.xdsoft", ".xdsoft_datetimepicker", function () {
  const picker = jQuery(this);
  if (!picker.data("input").is(":focus")) picker.trigger("close.xdsoft");
});

// A new page's title is copied to its slug, without which it cannot be published. Wagtail reads the delay
// just after the document has been parsed.
document.addEventListener("readystatechange", () => {
  document.querySelector("#page-edit-form #id_title")?.setAttribute("data-w-sync-debounce-value", "0");
});

// An upload's file name is written into an empty title, where it can mix with a title that is being filled in.
// Cancelling these events is how Wagtail's documentation says to turn that off.
for (const name of ["wagtail:images-upload", "wagtail:documents-upload"]) {
  document.addEventListener(name, (event) => event.preventDefault());
}
