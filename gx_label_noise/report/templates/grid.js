// Shows every suspect at once, for a reviewer to scan. It follows review.js in the page.
const TILE_TEXT_LENGTH = 160;

function showGrid(isShown) {
  byId("grid").hidden = !isShown;
  byId("switch").ariaPressed = String(isShown);
  for (const part of document.querySelectorAll("main, nav")) part.hidden = isShown;
  if (isShown && !byId("grid").children.length) byId("grid").append(...data.rows.map(tileOf));
  show(place);
}

function tileOf(row, at) {
  function button(text, act) {
    const onclick = ({ detail }) => {
      if (detail > 1) return;
      show(at);
      act();
    };
    return Object.assign(element("button", "", text), { onclick });
  }
  const text = element("p", "muted", row.cells.join("; ").slice(0, TILE_TEXT_LENGTH));
  return element(
    "article",
    "",
    ...(row.pictures.length ? picturesOf(row) : [text]),
    element("p", "", element("b", "", row.label), row.suggested ? ` or ${row.suggested}?` : ""),
    element("p", "state", ""),
    button("Keep", actions.keep),
    Object.assign(button("Accept", actions.accept), { disabled: !row.suggested }),
    button("Open", () => showGrid(false)),
  );
}

addEventListener("shown", () => {
  [...byId("grid").children].forEach((tile, at) => {
    tile.classList.toggle("decided", Boolean(decisions.made[at]));
    tile.querySelector(".state").textContent = inWords(decisions.made[at]);
  });
});
// What was loaded is told above the row.
addEventListener("loaded", () => showGrid(false));
byId("switch").addEventListener("click", ({ currentTarget }) => {
  currentTarget.blur();
  showGrid(byId("grid").hidden);
});
