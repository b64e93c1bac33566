import { editor } from "monaco-editor/editor/editor.api.js";
import "monaco-editor/languages/definitions/python/register.js";

self.MonacoEnvironment = { getWorker: () => new Worker("monaco-worker.js", { type: "module" }) };
root.style.height = "300px";
const made = editor.create(root, { language: "python", ariaLabel: "Code" });
window.editor = { read: () => made.getValue(), write: (text) => made.setValue(text) };
window.editor.lock = () => made.updateOptions({ readOnly: true });
