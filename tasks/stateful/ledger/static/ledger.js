// The ledger's pager and the audit panel.
import { $, get, post, showErrors, stamp } from "/shared/page.js";

let currentPage = 1;
let currentQuestion = 1;

async function showPage(number) {
  $("#previous").disabled = $("#next").disabled = true;
  $("#position").textContent = "Loading…";
  $("table").ariaBusy = "true";
  const { page, pages, rows } = await get("/api/entries", { page: number });
  currentPage = page;
  $("tbody").replaceChildren(...rows.map((row) => {
    const line = stamp("entry", row);
    line.className = row.status.toLowerCase();
    return line;
  }));
  $("table").ariaBusy = "false";
  $("#position").textContent = `Page ${page} of ${pages}`;
  $("#previous").disabled = page === 1;
  $("#next").disabled = page === pages;
}

function showAudit({ number, total, question, replies }) {
  currentQuestion = number;
  $("#progress").textContent = `Question ${number} of ${total}`;
  $("#question").textContent = question;
  $("form").reset();
  $("form").hidden = number === total;
  $("#closing").hidden = number !== total;
  $("#replies").replaceChildren(
    ...replies.map((textContent) => Object.assign(document.createElement("li"), { textContent })),
  );
}

$("#previous").onclick = () => showPage(currentPage - 1);
$("#next").onclick = () => showPage(currentPage + 1);
$("form").onsubmit = async (event) => {
  event.preventDefault();
  $("form button").disabled = true;
  const state = await post("/api/audit", { number: currentQuestion, reply: $("#reply").value });
  $("form button").disabled = false;
  if (!showErrors($("form"), state.errors)) showAudit(state);
};

showPage(1);
get("/api/audit").then(showAudit);
