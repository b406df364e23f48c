const rows = [...document.querySelectorAll("#suspects tbody tr")];
// A row is found by its own cells, not by its neighbours'.
const texts = rows.map((row) =>
  [...row.querySelectorAll(".own")].map((cell) => cell.textContent).join(" ").toLowerCase());
document.getElementById("search").addEventListener("input", (event) => {
  const terms = event.target.value.toLowerCase().split(/\s+/);
  rows.forEach((row, at) => { row.hidden = !terms.every((term) => texts[at].includes(term)); });
  document.getElementById("shown").textContent =
    `${rows.filter((row) => !row.hidden).length} of ${rows.length}`;
});
