// The review file: reading one as `apply` would, and writing one.
const WHO = ["reviewer", "reviewed_at"];
const CHECK = "content_check";

// Spreadsheets in some countries save with semicolons.
function csvLines(text) {
  const content = text.replace(/^\ufeff/, "");
  const mark = /decision"?([,;\t])/i.exec(content)?.[1] ?? ",";
  const cell = new RegExp(`(?:"((?:[^"]|"")*)"|([^${mark}\\r\\n]*))(${mark}|\\r?\\n|$)`, "g");
  const lines = [[]];
  for (const [, quoted, bare, end] of content.matchAll(cell)) {
    lines.at(-1).push(quoted?.replaceAll('""', '"') ?? bare);
    if (end !== mark) lines.push([]);
  }
  return lines.filter((line) => line.length > 1);
}

// Equal for texts that a spreadsheet could turn into each other, as 0285 and 285. See resaved.py.
function asResaved(text) {
  const number = /^\+?(-?)0*(\d+)(?:[.,](\d*?)0*)?$/.exec(text.trim());
  if (number) return `${number[1]}${number[2]}.${number[3] ?? ""}`;
  return /^(true|false)$/i.test(text.trim()) ? text.trim().toLowerCase() : text.trim();
}

// Whether two content checks agree in every column that both have. See content.py.
function isSameContent(check, other) {
  const digests = (text) =>
    new Map([...text.matchAll(/k(\w{8})(\w{4})\w\w/g)].map((part) => part.slice(1)));
  const theirs = digests(other);
  const shared = [...digests(check)].filter(([column]) => theirs.has(column));
  return shared.length
    ? shared.every(([column, digest]) => theirs.get(column) === digest)
    : check === other;
}

// Finds a text's place among some, exactly or else as the only one that it could have come from.
function finderIn(texts) {
  const exact = new Map(texts.map((parts, place) => [JSON.stringify(parts), place]));
  const resaved = new Map();
  const keyOf = (parts) => JSON.stringify(parts.map(asResaved));
  for (const [place, key] of texts.map(keyOf).entries())
    resaved.set(key, resaved.has(key) ? undefined : place);
  return (parts) => exact.get(JSON.stringify(parts)) ?? resaved.get(keyOf(parts));
}

// A leading apostrophe keeps a spreadsheet from running a cell.
function guarded(text) {
  return text.replace(/^(?!-?\d+(\.\d+)?(e[+-]?\d+)?$)[\s=+\-@\uff1d\uff0b\uff0d\uff20]/i, "'$&");
}

function asRecords(header, lines) {
  const names = header.map((name) => name.trim().toLowerCase());
  return lines.map((line) => (name) => line[names.indexOf(name.trim().toLowerCase())] ?? "");
}

// biome-ignore lint/correctness/noUnusedVariables: decisions.js follows it in the page.
class Sheet {
  constructor({ sheet, rows, isSpotCheck }) {
    Object.assign(this, sheet, { rows, isSpotCheck });
    this.records = asRecords(this.header, this.lines);
    this.checks = this.records.map((cell) => cell(CHECK));
    this.findClass = finderIn(this.class_cells.map((name) => [name]));
  }

  // The decision on a line about the row at that place, or null.
  decisionOn(cell, place, otherwiseAt) {
    const [word, typed] = [cell("decision").trim().toLowerCase(), cell("corrected_label").trim()];
    if (!word && !typed) return null;
    if (!Object.hasOwn(this.words, word) || (word === "correct" && !typed))
      throw new Error(`write keep, relabel, drop or unsure in place of "${word}"`);
    const row = this.rows[place];
    let chosen = this.classes[this.findClass([cell("corrected_label")])] ?? typed;
    if (typed && this.classes.length && !this.classes.includes(chosen))
      throw new Error(`"${typed}" is no class of this table`);
    let decision = this.words[word] || "relabel";
    if (decision === "relabel" && !typed) chosen = cell("suggested_label") && row.suggested;
    if (chosen === row.label) [decision, chosen] = ["keep", ""];
    if (chosen && decision !== "relabel")
      throw new Error(`a line has both "${word}" and a correction`);
    const time = cell("reviewed_at") || otherwiseAt;
    return {
      decision,
      chosen: chosen || undefined,
      reviewer: cell("reviewer"),
      time,
      isTaken: true,
    };
  }

  // A file's decisions by their place, and how many it has on rows that the page lacks.
  read(text, modified) {
    const [header = [], ...lines] = csvLines(text);
    const has = (names, name) => names.some((each) => each.trim().toLowerCase() === name);
    if (has(header, "second_opinion") && !has(this.header, "second_opinion"))
      throw new Error(
        "that is a second opinion. To go on from both files, draw again with each as --extend",
      );
    if (
      !has(header, "decision") ||
      has(header, "second_opinion") !== has(this.header, "second_opinion")
    )
      throw new Error("that file was not saved from this review");
    const naming = this.header.slice(0, this.header.indexOf("label") + 1);
    const findPlace = finderIn(this.records.map((cell) => naming.map(cell)));
    const decided = asRecords(header, lines).filter((cell) =>
      `${cell("decision")}${cell("corrected_label")}`.trim(),
    );
    const found = new Map();
    for (const cell of decided) {
      const place = findPlace(naming.map(cell)) ?? this.placeByDraw(cell);
      if (place === undefined) continue;
      const check = cell(CHECK) || cell("row_check");
      if (check && this.checks[place] && !isSameContent(check, this.checks[place]))
        throw new Error(`row ${this.rows[place].name} held other content when it was decided`);
      found.set(place, this.decisionOn(cell, place, modified));
    }
    const nOthers = decided.length - found.size;
    if (nOthers && (this.isSpotCheck || !found.size))
      throw new Error("that file is of another review or draw");
    return [found, nOthers];
  }

  // A spreadsheet rounds a long id, and the number in the draw then names the row.
  placeByDraw(cell) {
    const place = this.records.findIndex((own) => cell("draw") && own("draw") === cell("draw"));
    const naming = this.header.slice(0, this.header.indexOf("label") + 1);
    const isRounded = (name) => {
      const [seen, real] = [cell(name).replace(",", "."), this.records[place](name)];
      return seen === real || (/\d{15}/.test(real) && Math.abs(seen / real - 1) < 5e-3);
    };
    return place >= 0 && naming.every(isRounded) ? place : undefined;
  }

  asCsv(decisions) {
    const header = [...new Set([...this.header, ...WHO])];
    const filled = this.lines.map((line, place) => {
      const { decision = "", chosen, reviewer = "", time = "" } = decisions[place] ?? {};
      const own = new Map([
        ["decision", decision],
        [
          "corrected_label",
          this.class_cells[this.classes.indexOf(chosen)] ?? guarded(chosen ?? ""),
        ],
        ["reviewer", guarded(reviewer)],
        ["reviewed_at", time],
      ]);
      return header.map((name, at) => own.get(name) ?? line[at]);
    });
    const quoted = (cells) => cells.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(",");
    return `\ufeff${[header, ...filled].map(quoted).join("\r\n")}\r\n`;
  }
}
