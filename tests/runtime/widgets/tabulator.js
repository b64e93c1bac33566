import { TabulatorFull } from "tabulator-tables";
import "tabulator-tables/dist/css/tabulator.css";
import { stock } from "./stock.js";

window.grid = new TabulatorFull(root, {
  data: stock,
  height: 400,
  columns: [
    { title: "Name", field: "name", frozen: true },
    { title: "Price", field: "price" },
    { title: "Note", field: "note", editor: "input" },
  ],
});
