// A reviewer's decisions: kept in the browser, undone in order, and saved or loaded as a review file.
const WHO = ["reviewer", "reviewed_at"];
const DECISIONS = ["keep", "relabel", "drop", "unsure"];

// Spreadsheets in some countries save with semicolons.
function csvLines(text) {
  const content = text.replace(/^\ufeff/, "");
  const mark = /decision"?([,;\t])/.exec(content)?.[1] ?? ",";
  const cell = new RegExp(`(?:"((?:[^"]|"")*)"|([^${mark}\\r\\n]*))(${mark}|\\r?\\n|$)`, "g");
  const lines = [[]];
  for (const [, quoted, bare, end] of content.matchAll(cell)) {
    lines.at(-1).push(quoted?.replaceAll('""', '"') ?? bare);
    if (end !== mark) lines.push([]);
  }
  return lines.filter((line) => line.length > 1);
}

// biome-ignore lint/correctness/noUnusedVariables: review.js follows it in the page.
class Decisions {
  constructor(data, onForgetful) {
    this.data = data;
    this.onForgetful = onForgetful;
    this.refresh();
  }

  // Of what the page was written with and what the browser remembers, the later counts.
  refresh() {
    const { header, lines } = this.data.sheet;
    this.made = this.data.rows.map((row, place) => {
      const written = this.onLine(header, lines[place], this.data.created);
      const remembered = this.recall(row.key);
      return isLater(written, remembered) ? written : remembered;
    });
    this.history = this.recall("history") ?? [];
  }

  onLine(header, line, otherwiseAt) {
    const { classes, class_cells: classCells } = this.data.sheet;
    const cell = (name) => line[header.indexOf(name)] ?? "";
    const typed = cell("corrected_label");
    const decision = cell("decision").trim().toLowerCase() || (typed && "relabel");
    if (!decision) return null;
    return {
      decision,
      chosen: classes[classCells.indexOf(typed)] ?? (typed || undefined),
      reviewer: cell("reviewer"),
      time: cell("reviewed_at") || otherwiseAt,
    };
  }

  // Gives a sentence on what was taken. A file of other rows changes nothing.
  load(text, modified) {
    const [header = [], ...lines] = csvLines(text);
    const own = this.data.sheet;
    const naming = own.header.slice(0, own.header.indexOf("label") + 1);
    const key = (names, line) => JSON.stringify(naming.map((name) => line[names.indexOf(name)]));
    const places = new Map(own.lines.map((line, place) => [key(own.header, line), place]));
    const found = lines
      .map((line) => [places.get(key(header, line)), this.onLine(header, line, modified)])
      .filter(([, made]) => made);
    const isSecond = (names) => names.includes("second_opinion");
    if (!header.includes("decision") || isSecond(header) !== isSecond(own.header))
      throw new Error("Nothing was loaded: that file was not saved from this review.");
    if (found.some(([place]) => place === undefined))
      throw new Error(
        "Nothing was loaded: that file decides on rows that this page does not have.",
      );
    if (found.some(([, made]) => !DECISIONS.includes(made.decision)))
      throw new Error(`Nothing was loaded: each decision must be one of ${DECISIONS.join(", ")}.`);
    const wasSaved = this.isSaved;
    const taken = found.filter(([place, made]) => isLater(made, this.made[place]));
    for (const [place, made] of taken) this.put(place, made);
    if (wasSaved) this.remember("unsaved", false);
    return `Loaded ${taken.length} of that file's ${found.length} decisions. Later ones made here stay.`;
  }

  // Pages at other paths, and other draws, have memories of their own.
  storedAs(key) {
    return `gx-label-noise:${location.pathname}:${this.data.key}:${key}`;
  }

  recall(key) {
    try {
      return JSON.parse(localStorage.getItem(this.storedAs(key)));
    } catch {
      this.onForgetful();
      return this.forgotten?.[key] ?? null;
    }
  }

  remember(key, value) {
    try {
      localStorage.setItem(this.storedAs(key), JSON.stringify(value));
    } catch {
      this.forgotten = { ...this.forgotten, [key]: value };
      this.onForgetful();
    }
  }

  put(place, made) {
    this.made[place] = made;
    this.remember(this.data.rows[place].key, made);
    this.remember("history", this.history.slice(-200));
    this.remember("unsaved", true);
  }

  decide(place, decision, chosen, reviewer) {
    this.history.push([this.data.rows[place].key, this.made[place]]);
    this.put(place, { decision, chosen, reviewer, time: new Date().toISOString() });
  }

  // The place of the row that was decided last, or -1.
  get last() {
    return this.data.rows.findIndex((row) => row.key === this.history.at(-1)?.[0]);
  }

  // Gives the place of the row whose decision was undone.
  undo() {
    const place = this.last;
    this.put(place, this.history.pop()[1]);
    return place;
  }

  get isSaved() {
    return !(this.forgotten?.unsaved ?? this.recall("unsaved"));
  }

  // The number of decisions before the first row that has none.
  get run() {
    const open = this.made.indexOf(null);
    return open < 0 ? this.made.length : open;
  }

  asCsv() {
    const { lines, classes, class_cells: classCells } = this.data.sheet;
    const header = [...new Set([...this.data.sheet.header, ...WHO])];
    const guarded = (text) =>
      text.replace(/^(?!-?\d+(\.\d+)?(e[+-]?\d+)?$)[\s=+\-@\uff1d\uff0b\uff0d\uff20]/i, "'$&");
    const filled = lines.map((line, place) => {
      const { decision = "", chosen, reviewer = "", time = "" } = this.made[place] ?? {};
      const own = new Map([
        ["decision", decision],
        ["corrected_label", classCells[classes.indexOf(chosen)] ?? guarded(chosen ?? "")],
        ["reviewer", guarded(reviewer)],
        ["reviewed_at", time],
      ]);
      return header.map((name, at) => own.get(name) ?? line[at]);
    });
    const quoted = (cells) => cells.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(",");
    return `\ufeff${[header, ...filled].map(quoted).join("\r\n")}\r\n`;
  }
}

function isLater(made, other) {
  return Boolean(made) && !(other && Date.parse(other.time) >= Date.parse(made.time));
}
