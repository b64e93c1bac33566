const House = { lamps: { desk: false, hall: true } };

function publish() {
  for (const [id, on] of Object.entries(House.lamps)) document.getElementById(id).checked = on;
  fetch("/api/state", { method: "PUT", body: JSON.stringify(House) });
}

addEventListener("change", ({ target }) => {
  House.lamps[target.id] = target.checked;
  publish();
});
new EventSource("/api/events").onmessage = ({ data }) => data === "reset" && location.reload();
publish();
