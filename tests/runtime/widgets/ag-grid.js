import { AllCommunityModule, ModuleRegistry, createGrid } from "ag-grid-community";
import { stock } from "./stock.js";

ModuleRegistry.registerModules([AllCommunityModule]);
root.style.height = "400px";
window.grid = createGrid(root, {
  rowData: stock,
  getRowId: ({ data }) => data.name,
  columnDefs: [{ field: "name", pinned: "left" }, { field: "price" }, { field: "note", editable: true }],
});
