// Shows one row at a time, and takes decisions by mouse or keyboard. Users' text is only ever textContent.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const { entry, isSpotCheck } = data;
const { classes } = data.sheet;
const hasClassButtons = classes.length > 0 && classes.length <= 9;
// Classes that are digits are their own keys.
const areDigits = classes.every((name) => /^\d$/.test(name));
const last = data.rows.length - 1;
const decisions = new Decisions(data, () => {
  byId("forgetful").hidden = false;
});
let place = Math.min(decisions.run, last);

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
    Object.assign(new Image(), { loading: "lazy", className: "picture", alt, src }),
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
  if (wrong + unsure <= mostToPass)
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

function show(wanted) {
  const furthest = isSpotCheck ? Math.min(decisions.run, last) : last;
  place = Math.max(0, Math.min(wanted, furthest));
  const row = data.rows[place];
  const made = decisions.made[place];
  const [tone, text] = progress();
  Object.assign(byId("progress"), { className: `banner ${tone}`, textContent: text });
  byId("place").textContent =
    `${isSpotCheck ? "Draw" : "Row"} ${place + 1} of ${last + 1}, id ${row.name}`;
  byId("label").textContent = row.label;
  byId("decided").textContent = inWords(made);
  byId("decided").hidden = !made;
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
  byId("classes")
    .querySelectorAll("button")
    .forEach((button, at) => {
      button.disabled = classes[at] === row.label;
    });
  byId("chosen").value = "";
  byId("chosen").setCustomValidity("");
  for (const box of tagBoxes()) box.checked = JSON.parse(row.label).includes(box.value);
  const before = decisions.last;
  byId("last").textContent =
    before < 0 ? "" : `Last: id ${data.rows[before].name}, ${inWords(decisions.made[before])}.`;
  byId("saved").textContent = !decisions.isSaved
    ? "Not saved yet"
    : decisions.made.some(Boolean)
      ? "Saved"
      : "";
  byId("undo").disabled = before < 0;
  byId("previous").disabled = place === 0;
  byId("next").disabled = place === furthest;
  document.querySelector("main").scrollTo(0, 0);
  dispatchEvent(new Event("shown"));
}

function decide(decision, chosen) {
  const unchanged = isSame(chosen, data.rows[place].label);
  // A button that kept the focus would repeat its decision on Space or Enter.
  document.activeElement.blur();
  byId("notice").textContent = "";
  decisions.decide(
    place,
    unchanged ? "keep" : decision,
    unchanged ? undefined : chosen,
    byId("reviewer").value,
  );
  show(place + 1);
}

// The labels that some typed text could mean.
function meanings(typed) {
  if (entry.tags.length)
    return [JSON.stringify(tagBoxes().flatMap((box) => (box.checked ? [box.value] : [])))];
  if (entry.pattern) return new RegExp(entry.pattern).test(typed) ? [typed] : [];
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
  const href = URL.createObjectURL(new Blob([decisions.asCsv()], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: data.fileName }).click();
  decisions.remember("unsaved", false);
  show(place);
}

async function load({ target }) {
  const [file] = target.files;
  const modified = new Date(file.lastModified).toISOString();
  try {
    byId("notice").textContent = decisions.load(await file.text(), modified);
  } catch (error) {
    byId("notice").textContent = error.message;
  }
  target.value = "";
  show(decisions.run);
}

const actions = {
  keep: () => decide("keep"),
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

function onKey(event) {
  const key = event.key.toLowerCase();
  if (key === "escape") event.target.blur();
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
  // The row's own buttons are out of sight under the grid or an enlarged image.
  const isCovered = document.querySelector("main[hidden], dialog");
  if (isCovered && !["g", "s", "z"].includes(key)) return;
  if (key === "r") {
    event.preventDefault();
    const first = hasClassButtons ? byId("classes").querySelector("button:enabled") : tagBoxes()[0];
    (first ?? byId("chosen")).focus();
  } else {
    byId(keys[key] ?? `class-${key}`)?.click();
  }
}

classes.forEach((name, at) => {
  if (hasClassButtons) {
    const key = areDigits ? name : at + 1;
    const button = element("button", "", areDigits ? "" : element("kbd", "", key), ` ${name}`);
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
  document.activeElement.blur();
}
document.querySelector("nav").addEventListener("click", onlyFirstClick, true);
byId(hasClassButtons ? "chooser" : "classes").hidden = true;
for (const [id, act] of Object.entries(actions)) byId(id)?.addEventListener("click", act);
byId("chooser").addEventListener("submit", choose);
byId("chosen").addEventListener("input", ({ target }) => target.setCustomValidity(""));
byId("reviewer").value = decisions.recall("reviewer") ?? "";
byId("reviewer").addEventListener("input", ({ target }) =>
  decisions.remember("reviewer", target.value),
);
addEventListener("keydown", onKey);
addEventListener("storage", () => {
  decisions.refresh();
  show(place);
});
show(place);
