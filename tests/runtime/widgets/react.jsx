import { useState } from "react";
import { createRoot } from "react-dom/client";

export const TREES = ["Ash", "Birch", "Birch bark", "Cedar"];
export const mount = (App) => createRoot(root).render(<App />);

/** State that a test reads as `chosen[name]`. Only the library's own callbacks set it. */
window.chosen = {};
export function useChosen(name, first) {
  const [value, set] = useState(first);
  chosen[name] = value;
  return [value, set];
}
