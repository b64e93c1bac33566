import ace from "ace-builds";
import "ace-builds/src-noconflict/mode-python";

root.style.height = "300px";
const made = ace.edit(root, { mode: "ace/mode/python", textInputAriaLabel: "Code" });
window.editor = { read: () => made.getValue(), write: (text) => made.setValue(text, -1) };
