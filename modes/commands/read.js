// The text or an attribute of an element, or of each in a list. A field's text is its value, which innerText lacks.
(found, attribute) => {
  function read(node) {
    const isSecret = node.matches("input[type=password]") && (attribute ?? "value") === "value";
    if (isSecret) return node.value && "••••••••";
    if (attribute) return node.getAttribute(attribute);
    return node.matches("input, textarea, select") ? node.value : (node.innerText ?? node.textContent);
  }
  return Array.isArray(found) ? found.map(read) : read(found);
};
