const one = (selector) => document.querySelector(selector);
const { review, earlierMarks, scans, kinds, titles, spreads } = JSON.parse(one("#data").textContent);
const form = one("form"), body = one("#scans tbody"), viewer = one("#viewer"), image = one("#picture img");
const MARKS = { accept: "accepted", reinstate: "use anyway", exclude: "excluded", "": "" };
const STATUSES = ["failed", "warn", "ok", "excluded"];
scans.forEach((scan, index) => (scan.row = body.rows[index]));
let sorted = [...scans], queue = [], place = 0;

function element(tag, text = "", className = "") {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

// Marks. Every local page shares the browser's storage, so a key has the page's path in it.

const keyOf = (scan) => ["neurofuse", location.pathname, scan.name, scan.kind, scan.about].join("\t");

function markOf(scan) {
  if (!scan.markable) return "";
  const [own, configured] = (localStorage.getItem(keyOf(scan)) ?? "").split("\t");
  // What the config has come to say since, such as a colleague's exclusion, outranks an older mark.
  return scan.mark && scan.mark !== configured ? scan.mark : own;
}

function allows(scan, mark) {
  if (mark === "accept") return scan.markable && scan.status !== "failed" && scan.mark !== "reinstate";
  if (mark === "reinstate") return scan.markable && (scan.mark === mark || (scan.status === "failed" && !!scan.overlay));
  return scan.markable;
}

function showMark(scan, target) {
  target.textContent = MARKS[markOf(scan)];
  target.dataset.mark = markOf(scan);
}

function tally() {
  const marks = scans.filter((scan) => scan.markable).map(markOf);
  const count = (...wanted) => marks.filter((mark) => wanted.includes(mark)).length;
  one("#tally").value = `${count("accept", "reinstate")} accepted, ${count("exclude")} excluded, ${count("")} to review`;
}

function asConfig() {
  // This file is read last. It never says `exclude: false`, which would undo an exclusion in the config.
  const settings = { reinstate: "{reinstate: true}", exclude: "{exclude: true, reinstate: false}" };
  const byName = {}, accepted = [];
  const marks = scans.filter(markOf).map((scan) => [scan.name, scan.kind, markOf(scan)]);
  for (const [name, kind, mark] of [...marks, ...earlierMarks]) {
    if (mark === "accept") accepted.push(`# Accepted: ${JSON.stringify(name)} ${kind}\n`);
    else (byName[name] ??= []).push(`${kind}: ${settings[mark]}`);
  }
  const lines = Object.keys(byName).sort().map((name) => `  ${JSON.stringify(name)}: {${byName[name].join(", ")}}\n`);
  return `# The marks made on qc.html.\noverrides:${lines.length ? "" : " {}"}\n${lines.join("")}${accepted.sort().join("")}`;
}

function save() {
  const href = URL.createObjectURL(new Blob([asConfig()], { type: "application/yaml" }));
  Object.assign(document.createElement("a"), { href, download: review }).click();
  one("#saved").hidden = false;
}

// The table.

const figureOf = (scan) => form.elements.figure.value || Object.keys(scan.figures)[0];

function describe(scan, name) {
  const [value, words, isPastLimit] = scan.figures[name];
  return [`${titles[name]}: `, element(isPastLimit ? "mark" : "b", String(value)), element("small", words)];
}

function fillRows() {
  for (const scan of scans) {
    const name = figureOf(scan);
    scan.row.querySelector(".figure").replaceChildren(...(name in scan.figures ? describe(scan, name) : []));
    showMark(scan, scan.row.querySelector(".mark"));
  }
}

function filter() {
  const chosen = new FormData(form), words = chosen.get("words").trim().toLowerCase();
  const statuses = chosen.getAll("status"), kind = chosen.get("kind"), unmarked = chosen.has("unmarked");
  for (const scan of scans) {
    const wanted = statuses.includes(scan.status) && ["", scan.kind].includes(kind) && scan.words.includes(words);
    scan.row.hidden = !wanted || (unmarked && (!scan.markable || !!markOf(scan)));
  }
  form.elements.shown.value = `${scans.filter((scan) => !scan.row.hidden).length} of ${scans.length} scans`;
  tally();
}

function sortBy(button) {
  const heading = button.parentElement, sign = heading.ariaSort === "ascending" ? -1 : 1;
  const special = {
    status: (scan) => STATUSES.indexOf(scan.status),
    mark: markOf,
    figure: (scan) => (form.elements.figure.value ? scan.figures[figureOf(scan)]?.[0] : titles[figureOf(scan)]),
  };
  const key = special[button.name] ?? ((scan) => scan[button.name]);
  const natural = new Intl.Collator("en", { numeric: true }).compare;
  const keyed = scans.map((scan) => [key(scan) ?? "", scan]);
  // Empty cells go last, either way.
  keyed.sort(([a], [b]) => (a === "") - (b === "") || sign * (typeof a === "number" ? a - b : natural(a, b)));
  sorted = keyed.map(([, scan]) => scan);
  for (const other of heading.parentElement.cells) other.ariaSort = null;
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  body.replaceChildren();
  body.append(...sorted.map((scan) => scan.row));
}

// The viewer.

function histogram(scan, name) {
  const { low, high, bars } = spreads[scan.kind][name], strip = element("span", "", "histogram");
  const own = Math.min(Math.floor(((scan.figures[name][0] - low) / (high - low)) * bars.length), bars.length - 1);
  bars.forEach((count, index) => {
    const bar = strip.appendChild(element("i", "", index === own ? "own" : ""));
    bar.style.height = `${index === own ? 100 : 100 * Math.sqrt(count / Math.max(...bars))}%`;
  });
  return strip;
}

function show(index) {
  place = Math.max(0, Math.min(index, queue.length - 1));
  const scan = queue[place];
  one("#place").textContent = `${place + 1} of ${queue.length} · ${one("#tally").value}`;
  one("#name").textContent = `${scan.name} · ${kinds[scan.kind]}`;
  Object.assign(one("#status"), { textContent: scan.status, className: `status ${scan.status}` });
  for (const key of ["reason", "about"]) one(`#${key}`).textContent = scan[key];
  showMark(scan, one("#mark"));
  for (const mark of ["accept", "reinstate", "exclude", "unmark"]) one(`aside [name=${mark}]`).hidden = !allows(scan, mark);
  const items = Object.keys(scan.figures).map((name) => {
    const item = element("li");
    item.append(histogram(scan, name), ...describe(scan, name));
    return item;
  });
  one("#figures").replaceChildren(...items);
  // Emptied first, so that the last scan's picture is never seen under this one's name.
  image.removeAttribute("src");
  Object.assign(image, { hidden: !scan.overlay, alt: `Overlay of ${scan.name}` }, scan.overlay && { src: scan.overlay });
  for (const coming of queue.slice(place + 1, place + 3)) if (coming.overlay) new Image().src = coming.overlay;
}

function open(first) {
  queue = sorted.filter((scan) => !scan.row.hidden);
  if (!queue.length) return;
  viewer.showModal();
  show(queue.findIndex(first));
}

function mark(value) {
  const scan = queue[place];
  if (!allows(scan, value)) return;
  localStorage.setItem(keyOf(scan), `${value}\t${scan.mark}`);
  showMark(scan, scan.row.querySelector(".mark"));
  tally();
  if (value && place === queue.length - 1) viewer.close();
  else show(place + !!value);
}

const ACTIONS = {
  accept: () => mark(queue[place].mark === "reinstate" ? "reinstate" : "accept"),
  reinstate: () => mark("reinstate"),
  exclude: () => mark("exclude"),
  unmark: () => mark(""),
  next: () => show(place + 1),
  previous: () => show(place - 1),
  zoom: () => one("#picture").classList.toggle("zoomed"),
  close: () => viewer.close(),
};
const KEYS = { a: "accept", r: "reinstate", x: "exclude", u: "unmark", arrowright: "next", arrowleft: "previous", z: "zoom" };

addEventListener("keydown", (event) => {
  const action = KEYS[event.key.toLowerCase()];
  if (!viewer.open || !action || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  if (!event.repeat || event.key.startsWith("Arrow")) ACTIONS[action]();  // a held key marks no unseen scan
});
for (const button of viewer.querySelectorAll("button")) button.addEventListener("click", ACTIONS[button.name]);
for (const button of one("#scans thead").querySelectorAll("button")) button.addEventListener("click", () => sortBy(button));
image.addEventListener("click", ACTIONS.zoom);
viewer.addEventListener("close", filter);
body.addEventListener("click", (event) => {
  event.preventDefault();
  open((scan) => scan.row.contains(event.target));
});
one("#start").addEventListener("click", () => open((scan) => scan.markable && !markOf(scan)));
one("#export").addEventListener("click", save);
form.elements.figure.addEventListener("input", fillRows);
form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("pageshow", () => (fillRows(), filter()));
