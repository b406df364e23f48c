// A reviewer's decisions: kept in the browser by each row's content, and undone in order.
const MOST_UNDONE = 200;

// biome-ignore lint/correctness/noUnusedVariables: review.js follows it in the page.
class Decisions {
  constructor(data, onForgetful) {
    this.data = data;
    this.sheet = new Sheet(data);
    this.onForgetful = onForgetful;
    this.forgotten = {};
    this.refresh();
  }

  // Of what the page was written with and what the browser remembers, the later counts.
  refresh() {
    this.made = this.data.rows.map((row, place) => {
      const written = this.sheet.decisionOn(this.sheet.records[place], place, this.data.created);
      const remembered = this.entriesOf(row).find((each) => this.isOf(each, place))?.made ?? null;
      return isLater(written, remembered) ? written : remembered;
    });
    // A page that was written again may have lost rows, or changed them.
    this.history = (this.recall("steps") ?? []).filter((step) => this.placeOf(step) >= 0);
  }

  // One id and label may have stood for several contents, each with its decision.
  entriesOf(row) {
    return this.recall(`decisions:${row.key}`) ?? [];
  }

  isOf({ check }, place) {
    return isSameContent(check, this.sheet.checks[place]);
  }

  placeOf(step) {
    return this.data.rows.findIndex(
      (row, place) => row.key === step?.key && this.isOf(step, place),
    );
  }

  // Gives a sentence on what was taken. A file of other rows changes nothing.
  load(text, modified) {
    const [found, nOthers] = this.sheet.read(text, modified);
    const taken = [...found].filter(([place, made]) => isLater(made, this.made[place]));
    // Undo takes back the reviewer's own steps, and never a colleague's decision.
    const places = new Set(taken.map(([place]) => place));
    this.history = this.history.filter((step) => !places.has(this.placeOf(step)));
    for (const [place, made] of taken) this.put(place, made);
    const inFile = this.made.map((_, place) => found.get(place));
    if (summaryOf(inFile) === summaryOf(this.signed)) this.markSaved();
    const others = nOthers ? ` Keep that file for its ${nOthers} on other rows.` : "";
    return `Loaded ${taken.length} of that file's ${found.size} decisions. Later ones made here stay.${others}`;
  }

  // Pages at other paths, and other draws, have memories of their own.
  storedAs(key) {
    return `gx-label-noise:${location.pathname}:${this.data.key}:${key}`;
  }

  recall(key) {
    if (key in this.forgotten) return this.forgotten[key];
    try {
      return JSON.parse(localStorage.getItem(this.storedAs(key)));
    } catch {
      this.onForgetful();
      return null;
    }
  }

  remember(key, value) {
    try {
      localStorage.setItem(this.storedAs(key), JSON.stringify(value));
    } catch {
      this.forgotten[key] = value;
      this.onForgetful();
    }
  }

  put(place, made) {
    const row = this.data.rows[place];
    const others = this.entriesOf(row).filter((each) => !this.isOf(each, place));
    this.made[place] = made;
    this.remember(`decisions:${row.key}`, [{ check: this.sheet.checks[place], made }, ...others]);
    this.remember("steps", this.history.slice(-MOST_UNDONE));
  }

  decide(place, decision, chosen) {
    const { key } = this.data.rows[place];
    this.history.push({ key, check: this.sheet.checks[place], before: this.made[place] });
    this.put(place, { decision, chosen, reviewer: this.reviewer, time: new Date().toISOString() });
  }

  // The place of the row that was decided last, or -1.
  get last() {
    return this.placeOf(this.history.at(-1));
  }

  // Gives the place of the row whose decision was undone.
  undo() {
    const place = this.last;
    this.put(place, this.history.pop().before);
    return place;
  }

  get reviewer() {
    return this.recall("reviewer") ?? "";
  }

  // The decisions as they are saved. A name that was typed late counts for those made here without one.
  get signed() {
    return this.made.map((made) =>
      made && !made.reviewer && !made.isTaken ? { ...made, reviewer: this.reviewer } : made,
    );
  }

  markSaved() {
    this.remember("saved", summaryOf(this.signed));
  }

  // Whether one file holds them all as they are now.
  get isSaved() {
    return this.recall("saved") === summaryOf(this.signed);
  }

  // The number of decisions before the first row that has none.
  get run() {
    const open = this.made.indexOf(null);
    return open < 0 ? this.made.length : open;
  }
}

function summaryOf(decisions) {
  return JSON.stringify(
    decisions.map((made) => (made ? [made.decision, made.chosen, made.reviewer] : 0)),
  );
}

function isLater(made, other) {
  return Boolean(made) && !(other && Date.parse(other.time) >= Date.parse(made.time));
}
