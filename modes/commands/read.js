// Return the text or an attribute of an element, or of each element in a list. For a form field the text is its value,
// which innerText leaves out. A password is masked.
(found, attribute) => {
  function read(node) {
    const isSecret = node.matches("input[type=password]") && (attribute ?? "value") === "value";
    if (isSecret) return node.value ? "••••••••" : "";
    if (attribute) return node.getAttribute(attribute);
    return node.matches("input, textarea, select") ? node.value : (node.innerText ?? node.textContent);
  }
  return Array.isArray(found) ? found.map(read) : read(found);
};
