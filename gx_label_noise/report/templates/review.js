// Shows one row at a time, and takes decisions by mouse or keyboard. Users' text is only ever textContent.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { entry, isSpotCheck } = data;
const { classes } = data.sheet;
const hasClassButtons = classes.length > 0 && classes.length <= 9;
// Where classes are numbers, a digit's key can only mean that class.
const hasNumbers = classes.some((name) => /^-?[\d.]+$/.test(name));
const main = document.querySelector("main");
const last = data.rows.length - 1;
const decisions = new Decisions(data, () => {
  byId("forgetful").hidden = false;
});
// One past the last row is the end, where there is nothing to decide.
let place = decisions.run;
let isWarned = false;

function element(tag, className, ...children) {
  const made = Object.assign(document.createElement(tag), { className, dir: "auto" });
  made.append(...children);
  return made;
}

function cellsOf(row) {
  return row.cells.map((cell, at) =>
    element(
      "div",
      cell.length > 40 ? "long" : "",
      element("dt", "", data.columns[at]),
      element("dd", "text", cell),
    ),
  );
}

function picturesOf(row) {
  const alt = `The image of ${row.name}`;
  return row.pictures.map((src) =>
    src
      ? Object.assign(new Image(), { loading: "lazy", className: "picture", alt, src })
      : element("p", "unreadable", "The image cannot be read."),
  );
}

function neighbourOf(row, other) {
  const chip = element(
    "span",
    other.label === row.label || !classes.length ? "chip" : "chip other",
    other.label,
  );
  if (other.pictures.length) {
    const caption = element("figcaption", "", chip);
    return Object.assign(element("figure", "", ...picturesOf(other), caption), {
      title: other.name,
    });
  }
  return element("article", "", chip, ` ${other.name}`, element("dl", "cells", ...cellsOf(other)));
}

// The tone and the text of the banner.
function progress() {
  if (!data.boundaries) {
    const done = decisions.made.filter(Boolean).length;
    return done > last
      ? ["passed", `All ${done} rows are decided. Press Save.`]
      : ["", `${done} of ${last + 1} decided.`];
  }
  const run = decisions.made.slice(0, decisions.run);
  const count = (...kinds) => run.filter(({ decision }) => kinds.includes(decision)).length;
  const [wrong, unsure] = [count("relabel", "drop"), count("unsure")];
  const [mostToPass, leastToFail] = data.boundaries[run.length];
  const counts = `${run.length} reviewed, ${wrong} wrong${unsure ? `, ${unsure} unsure` : ""}.`;
  // As for the gate, a skipped row must not hide the rejections after it.
  const seen = decisions.made.slice(0, decisions.made.findLastIndex(Boolean) + 1);
  const hasLater = seen
    .slice(run.length)
    .some((made) => ["relabel", "drop"].includes(made?.decision));
  const notKept = seen.filter((made) => made?.decision !== "keep").length;
  if (wrong + unsure <= mostToPass && !(hasLater && notKept > data.boundaries[seen.length][0]))
    return ["passed", `${counts} Enough: the labels pass. Press Save.`];
  if (wrong >= leastToFail) return ["failed", `${counts} Enough: the labels fail. Press Save.`];
  if (run.length > last)
    return ["unchecked", `${counts} Still undecided. Save, and extend the draw with more rows.`];
  const needed = data.boundaries.findIndex(([most]) => wrong + unsure <= most) - run.length;
  return [
    "",
    `${counts} Keep going${needed > 0 ? `: ${needed} more would pass, if all are right` : ""}.`,
  ];
}

function inWords(made) {
  return made ? [made.decision, made.chosen].filter(Boolean).join(" as ") : "";
}

function tagBoxes() {
  return [...byId("tags").querySelectorAll("input")];
}

function isSame(chosen, label) {
  if (chosen === undefined) return false;
  if (entry.pattern) return Number(chosen) === Number(label);
  const sorted = (list) => JSON.stringify(JSON.parse(list).sort());
  return entry.tags.length ? sorted(chosen) === sorted(label) : chosen === label;
}

function showStatus() {
  const [tone, text] = progress();
  Object.assign(byId("progress"), { className: `banner ${tone}`, textContent: text });
  const made = decisions.made[place];
  Object.assign(byId("decided"), { textContent: inWords(made), hidden: !made });
  const before = decisions.last;
  byId("last").textContent =
    before < 0 ? "" : `Last: id ${data.rows[before].name}, ${inWords(decisions.made[before])}.`;
  const saved = decisions.isSaved ? "Saved" : "Not saved yet";
  byId("saved").textContent =
    decisions.made.some(Boolean) || decisions.recall("saved") ? saved : "";
  byId("undo").disabled = before < 0;
  byId("previous").disabled = place === 0;
  byId("next").disabled = place >= Math.min(furthest(), last);
  dispatchEvent(new Event("shown"));
}

function furthest() {
  return isSpotCheck ? decisions.run : last + 1;
}

function showRow(row) {
  byId("place").textContent =
    `${isSpotCheck ? "Draw" : "Row"} ${place + 1} of ${last + 1}, id ${row.name}`;
  byId("label").textContent = row.label;
  byId("pictures").replaceChildren(...picturesOf(row));
  byId("content").replaceChildren(...cellsOf(row));
  if (!isSpotCheck) {
    byId("suggested").textContent = row.suggested;
    byId("score").textContent = row.score;
    byId("accept").disabled = !row.suggested;
    byId("neighbours").replaceChildren(
      ...row.neighbours.map((at) => neighbourOf(row, data.neighbours[at])),
    );
  }
  for (const button of byId("classes").querySelectorAll("button"))
    button.disabled = button.title === row.label;
  for (const box of tagBoxes()) box.checked = JSON.parse(row.label).includes(box.value);
}

function show(wanted) {
  place = Math.max(0, Math.min(wanted, furthest()));
  isWarned = false;
  const isEnd = place > last;
  byId("end").hidden = !isEnd;
  byId("row").hidden = isEnd;
  for (const controls of document.querySelectorAll("fieldset")) controls.disabled = isEnd;
  if (!isEnd) showRow(data.rows[place]);
  byId("chosen").value = "";
  byId("chosen").setCustomValidity("");
  showStatus();
  // The keys now scroll the row. A button that kept the focus would act on a row that nobody has read.
  main.scrollTo(0, 0);
  main.focus({ preventScroll: true });
}

function tell(text) {
  byId("notice").textContent = text;
  main.scrollTo(0, 0);
}

function decide(decision, chosen) {
  const unchanged = isSame(chosen, data.rows[place].label);
  tell("");
  decisions.decide(place, unchanged ? "keep" : decision, unchanged ? undefined : chosen);
  show(place + 1);
}

function keep() {
  const isEdited = entry.tags.length
    ? !isSame(meanings()[0], data.rows[place].label)
    : byId("chosen").value.trim() !== "";
  if (!isEdited || isWarned) return decide("keep");
  isWarned = true;
  tell("Keep would drop your correction. Press Relabel to take it, or Keep again to drop it.");
}

// The labels that some typed text could mean.
function meanings(typed) {
  if (entry.tags.length)
    return [JSON.stringify(tagBoxes().flatMap((box) => (box.checked ? [box.value] : [])))];
  if (entry.pattern)
    return new RegExp(entry.pattern).test(typed) && Number.isFinite(Number(typed)) ? [typed] : [];
  if (classes.includes(typed)) return [typed];
  return classes.filter((name) => name.toLowerCase().includes(typed.toLowerCase()));
}

function choose(event) {
  event.preventDefault();
  const matches = meanings(byId("chosen").value.trim());
  if (matches.length !== 1) {
    byId("chosen").setCustomValidity(entry.hint);
    byId("chosen").reportValidity();
    return;
  }
  decide("relabel", matches[0]);
}

function save() {
  const file = new Blob([decisions.sheet.asCsv(decisions.signed)], { type: "text/csv" });
  const href = URL.createObjectURL(file);
  Object.assign(document.createElement("a"), { href, download: data.fileName }).click();
  decisions.markSaved();
  showStatus();
  main.focus({ preventScroll: true });
}

async function load({ target }) {
  const [file] = target.files;
  const modified = new Date(file.lastModified).toISOString();
  try {
    tell(decisions.load(await file.text(), modified));
  } catch (error) {
    tell(`Nothing was loaded: ${error.message}.`);
  }
  target.value = "";
  dispatchEvent(new Event("loaded"));
  show(decisions.run);
  byId("desk").scrollIntoView({ block: "nearest" });
}

const actions = {
  keep,
  accept: () => decide("relabel", data.rows[place].suggested),
  drop: () => decide("drop"),
  unsure: () => decide("unsure"),
  undo: () => show(decisions.undo()),
  previous: () => show(place - 1),
  next: () => show(place + 1),
  save,
  load: () => byId("file").click(),
};
const keys = {
  k: "keep",
  a: "accept",
  d: "drop",
  u: "unsure",
  z: "undo",
  s: "save",
  g: "switch",
  arrowleft: "previous",
  arrowright: "next",
};

// Each key's step, in heights of the row's box.
const SCROLLS = { " ": 0.85, pagedown: 0.85, pageup: -0.85, arrowdown: 0.15, arrowup: -0.15 };

// Whether the row is out of sight, under the grid or an enlarged image.
function isCovered() {
  return Boolean(document.querySelector("main[hidden], dialog"));
}

function onKey(event) {
  const key = event.key.toLowerCase();
  if (key === "escape") main.focus({ preventScroll: true });
  // Wherever the focus is, these scroll the row. Space on a button would decide it half read.
  if (key in SCROLLS && !isCovered() && !event.target.matches("input")) {
    event.preventDefault();
    main.scrollBy(0, SCROLLS[key] * (event.shiftKey ? -1 : 1) * main.clientHeight);
    return;
  }
  // A key that is held down must not decide on rows that nobody saw.
  if (event.repeat && [" ", "enter"].includes(key)) event.preventDefault();
  if (
    event.target.matches("input") ||
    event.repeat ||
    event.ctrlKey ||
    event.metaKey ||
    event.altKey
  )
    return;
  if (isCovered() && !["g", "s"].includes(key)) return;
  // On a small screen, the header may have been scrolled into the row's place.
  if (byId("desk").getBoundingClientRect().top < -main.clientHeight / 2) {
    byId("desk").scrollIntoView();
    return;
  }
  if (key === "r") {
    event.preventDefault();
    const first = hasClassButtons ? byId("classes").querySelector("button:enabled") : tagBoxes()[0];
    (first ?? byId("chosen")).focus();
  } else {
    byId(keys[key] ?? (/^\d$/.test(key) ? `class-${key}` : ""))?.click();
  }
}

classes.forEach((name, at) => {
  if (hasClassButtons) {
    const key = hasNumbers ? name : at + 1;
    const button = element("button", "", hasNumbers ? "" : element("kbd", "", key), ` ${name}`);
    byId("classes").append(
      Object.assign(button, {
        id: `class-${key}`,
        title: name,
        onclick: () => decide("relabel", name),
      }),
    );
  } else {
    byId("class-names").append(new Option(name, name));
  }
});
for (const tag of entry.tags) {
  const box = Object.assign(document.createElement("input"), { type: "checkbox", value: tag });
  byId("tags").append(element("label", "", box, ` ${tag}`));
}
byId("chosen").hidden = entry.tags.length > 0;
byId("file").addEventListener("change", load);
// The second click of a double click would decide on a row that nobody saw.
function onlyFirstClick(event) {
  if (event.detail < 2 || event.target.closest("#previous, #next, #undo, #tags, input")) return;
  event.preventDefault();
  event.stopPropagation();
  main.focus({ preventScroll: true });
}
document.querySelector("nav").addEventListener("click", onlyFirstClick, true);
(hasClassButtons ? byId("chooser") : byId("classes").parentElement).hidden = true;
for (const [id, act] of Object.entries(actions)) byId(id)?.addEventListener("click", act);
byId("chooser").addEventListener("submit", choose);
byId("chosen").addEventListener("input", ({ target }) => target.setCustomValidity(""));
byId("reviewer").value = decisions.reviewer;
byId("reviewer").addEventListener("input", ({ target }) => {
  decisions.remember("reviewer", target.value);
  showStatus();
});
addEventListener("keydown", onKey);
addEventListener("storage", () => {
  decisions.refresh();
  showStatus();
});
show(place);
