// Wagtail's date picker opens 100 ms after its field gets the focus, even if the focus has moved on. It then stays
// open over the page, so a fast machine would fail steps that pass on a slow one.
jQuery(document).on("open.xdsoft", ".xdsoft_datetimepicker", function () {
  const picker = jQuery(this);
  if (!picker.data("input").is(":focus")) picker.trigger("close.xdsoft");
});
