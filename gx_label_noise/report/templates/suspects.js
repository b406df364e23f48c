// Narrows and sorts the report's list of rows.
(() => {
  const section = document.getElementById("suspects");
  const body = section.querySelector("tbody");
  const search = document.getElementById("search");
  const exact = document.getElementById("exact");
  const selects = [...section.querySelectorAll("select")];
  const headings = [...section.querySelectorAll("th[data-column]")];
  const collator = new Intl.Collator(undefined, { numeric: true });
  const isNumber = (text) => text.trim() !== "" && Number.isFinite(Number(text));
  // Numbers go by value, and before any text.
  const compare = (a, b) =>
    isNumber(a) && isNumber(b) ? a - b : isNumber(b) - isNumber(a) || collator.compare(a, b);

  const rows = [...body.rows].map((element, rank) => {
    const text = (name) => element.querySelector(`.${name}`)?.textContent ?? "";
    const cells = Object.fromEntries(
      headings.map(({ dataset }) => [dataset.column, text(dataset.column)]),
    );
    // A row is found by its own cells, not by its neighbours'.
    const words = [cells.id, cells.given, cells.suggested, cells.segment, text("own")]
      .join(" ")
      .toLowerCase();
    // A list of tags is found by any one of them.
    const choices = (name) =>
      JSON.parse(element.querySelector(`.${name}`).dataset.tags ?? "null") ?? [cells[name]];
    return { element, rank, cells, words, choices };
  });

  function narrow() {
    const terms = search.value.toLowerCase().split(/\s+/);
    const id = exact.value.trim();
    for (const { element, cells, words, choices } of rows) {
      element.hidden = !(
        terms.every((term) => words.includes(term)) &&
        (id === "" || cells.id.trim() === id) &&
        selects.every(
          ({ value, dataset }) => value === "" || choices(dataset.column).includes(value),
        )
      );
    }
    const shown = rows.filter(({ element }) => !element.hidden).length;
    document.getElementById("shown").textContent =
      `${shown} of ${rows.length} ${rows.length === 1 ? "row" : "rows"}.`;
  }

  function sortBy(heading) {
    const column = heading.dataset.column;
    const sign = heading.ariaSort === "ascending" ? -1 : 1;
    const order =
      column === "score"
        ? (a, b) => b.rank - a.rank
        : (a, b) => compare(a.cells[column], b.cells[column]);
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = sign === 1 ? "ascending" : "descending";
    const sorted = [...rows].sort((a, b) => sign * order(a, b));
    body.replaceChildren(...sorted.map(({ element }) => element));
  }

  for (const select of selects) {
    const values = new Set(rows.flatMap(({ choices }) => choices(select.dataset.column)));
    for (const value of [...values].sort(compare)) select.add(new Option(value, value));
  }
  section.querySelector(".filters").addEventListener("input", narrow);
  // After Back, the browser restores the filters and fires no input event.
  addEventListener("pageshow", () => setTimeout(narrow));
  for (const heading of headings) heading.addEventListener("click", () => sortBy(heading));
})();
