import Quill from "quill";
import "quill/dist/quill.snow.css";

window.quill = new Quill(root, { theme: "snow" });
quill.setText("2 May\nMinutes\nNothing was agreed.");
quill.formatLine(6, 1, "header", 1);
