// A reviewer's decisions: kept in the browser, undone in order, and saved as a review file.
// biome-ignore lint/correctness/noUnusedVariables: review.js follows it in the page.
class Decisions {
  constructor(data, onForgetful) {
    this.data = data;
    this.onForgetful = onForgetful;
    this.load();
  }

  load() {
    this.made = this.data.rows.map((row, place) => this.recall(row.key) ?? this.fromSheet(place));
    this.history = this.recall(this.data.key) ?? [];
  }

  fromSheet(place) {
    const { header, lines, classes, class_cells: classCells } = this.data.sheet;
    const cell = (name) => lines[place][header.indexOf(name)];
    const chosen =
      classes[classCells.indexOf(cell("corrected_label"))] ??
      (cell("corrected_label") || undefined);
    return cell("decision") ? { decision: cell("decision"), chosen } : null;
  }

  recall(key) {
    try {
      return JSON.parse(localStorage.getItem(`gx-label-noise:${key}`));
    } catch {
      this.onForgetful();
      return null;
    }
  }

  remember(key, value) {
    try {
      localStorage.setItem(`gx-label-noise:${key}`, JSON.stringify(value));
    } catch {
      this.onForgetful();
    }
  }

  put(place, made) {
    this.made[place] = made;
    this.remember(this.data.rows[place].key, made);
    this.remember(this.data.key, this.history.slice(-200));
  }

  decide(place, decision, chosen, reviewer) {
    this.history.push([place, this.made[place]]);
    this.put(place, { decision, chosen, reviewer, time: new Date().toISOString() });
  }

  // Gives the place of the row whose decision was undone.
  undo() {
    const [place, before] = this.history.pop();
    this.put(place, before);
    return place;
  }

  // The number of decisions before the first row that has none.
  get run() {
    const open = this.made.indexOf(null);
    return open < 0 ? this.made.length : open;
  }

  asCsv() {
    const { header, lines, classes, class_cells: classCells } = this.data.sheet;
    const filled = lines.map((line, place) => {
      const { decision = "", chosen, reviewer = "", time = "" } = this.made[place] ?? {};
      const cells = [...line, reviewer.replace(/^[\s=+\-@\uff1d\uff0b\uff0d\uff20]/, "'$&"), time];
      cells[header.indexOf("decision")] = decision;
      cells[header.indexOf("corrected_label")] =
        classCells[classes.indexOf(chosen)] ?? chosen ?? "";
      return cells;
    });
    const quoted = (cells) => cells.map((cell) => `"${cell.replaceAll('"', '""')}"`).join(",");
    return `\ufeff${[[...header, "reviewer", "reviewed_at"], ...filled].map(quoted).join("\r\n")}\r\n`;
  }
}
