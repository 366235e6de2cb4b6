const collator = new Intl.Collator("en", { numeric: true });

function sortBy(header) {
  const body = header.closest("table").tBodies[0];
  const numeric = header.classList.contains("n");
  const ascending = header.ariaSort ? header.ariaSort === "descending" : !numeric;
  for (const other of header.parentElement.cells) other.ariaSort = null;
  header.ariaSort = ascending ? "ascending" : "descending";
  const rows = [...body.rows].sort((...pair) => {
    const [a, b] = pair.map((row) => row.cells[header.cellIndex]);
    const order = numeric ? a.dataset.value - b.dataset.value : collator.compare(a.textContent, b.textContent);
    // Cells without a value go last, whichever the direction.
    if (Number.isNaN(order)) return ("value" in b.dataset) - ("value" in a.dataset);
    return ascending ? order : -order;
  });
  body.append(...rows);
}

for (const header of document.querySelectorAll("th")) header.addEventListener("click", () => sortBy(header));

// The link shares the figure's own copy of the SVG, which keeps the file small.
for (const link of document.querySelectorAll("a.svg")) link.href = link.closest("details").querySelector("img").src;

// A brain figure is too wide to read on a phone, which shows a part of it at a time.
addEventListener("load", () => {
  for (const whole of document.querySelectorAll("img.thirds")) {
    for (const side of ["1.5%", "51.5%", "100%"]) { // the first two start past the margin
      const part = Object.assign(whole.cloneNode(), { className: "third" });
      Object.assign(part.style, { objectPosition: side, aspectRatio: whole.naturalWidth / 3 / whole.naturalHeight });
      whole.parentElement.append(part);
    }
  }
});

function download(name, blob) {
  Object.assign(document.createElement("a"), { download: name, href: URL.createObjectURL(blob) }).click();
}

function savePng(button) {
  const image = button.closest("details").querySelector("img");
  const scale = 300 / 96; // dots to an inch in print, and on a screen
  const canvas = document.createElement("canvas");
  [canvas.width, canvas.height] = [image.naturalWidth * scale, image.naturalHeight * scale];
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  canvas.toBlob((blob) => download(button.value, blob));
}

const simulated = document.body.classList.contains("simulated");
const NUMBER = /^−?[\d,.]+(e[+−]\d+)?%?$/;

// A spreadsheet must read a number as a number, and never take text for a formula.
function field(text, numeric) {
  if (numeric && NUMBER.test(text)) return { text: text.replaceAll("−", "-").replaceAll(",", ""), numeric };
  const line = text.replace(/\s+/g, " ").trim();
  return { text: /^[=+@-]/.test(line) ? `'${line}` : line, numeric: false };
}

function whole(cell) {
  return field(cell.textContent, cell.matches("td.n"));
}

// What stands in brackets gets columns of its own: two for an interval, and one for anything else.
function splitColumn([header, ...cells]) {
  const numeric = header.matches(".n");
  const column = (suffix, texts) => [field(header.textContent + suffix), ...texts.map((text) => field(text, numeric))];
  const details = cells.map((cell) => cell.querySelector("small")?.textContent.slice(1, -1) ?? "");
  const main = column("", cells.map((cell) => cell.firstChild?.textContent.trim() ?? ""));
  if (!details.some(Boolean)) return [main];
  const ends = details.map((detail) => detail.split(" to "));
  if (!numeric || ends.some((pair) => pair[0] && !(pair.length === 2 && NUMBER.test(pair[0])))) return [main, column(", detail", details)];
  return [main, ...[", low", ", high"].map((suffix, end) => column(suffix, ends.map((pair) => pair[end] ?? "")))];
}

function transposed(grid) {
  return grid[0].map((_, place) => grid.map((line) => line[place]));
}

function stamped(grid) {
  return simulated ? grid.map((row, place) => [...row, field(place ? "True" : "simulated")]) : grid;
}

function asTsv(grid) {
  const quoted = ({ text }) => (text.includes('"') ? `"${text.replaceAll('"', '""')}"` : text);
  return grid.map((row) => `${row.map(quoted).join("\t")}\n`).join("");
}

function asHtml(grid) {
  const table = Object.assign(document.createElement("table"), { border: 1 });
  for (const row of grid) {
    const line = table.insertRow();
    for (const { text, numeric } of row) {
      const cell = Object.assign(line.insertCell(), { textContent: text });
      // Excel would otherwise make a number of 01, and a date of 1-2.
      if (!numeric) cell.setAttribute("style", 'mso-number-format:"\\@"');
    }
  }
  return table.outerHTML;
}

function saveTsv(button) {
  const table = button.closest("details").querySelector("table");
  const columns = transposed([...table.rows].map((row) => [...row.cells])).flatMap(splitColumn);
  const name = `${table.closest("section").id} ${table.ariaLabel}`.match(/[\p{L}\p{N}]+/gu).join("_");
  // The mark at the start tells Excel that the text is UTF-8.
  download(`${name}.tsv`, new Blob(["\ufeff", asTsv(stamped(transposed(columns)))]));
}

function copyTable(button) {
  getSelection().selectAllChildren(button.closest("details").querySelector("table"));
  document.execCommand("copy");
}

// Whether by the button or by hand, a selection of cells is copied as whole rows under their headings.
document.addEventListener("copy", (event) => {
  const selection = getSelection();
  const common = selection.rangeCount && selection.getRangeAt(0).commonAncestorContainer;
  const table = common?.closest?.(".scroll")?.querySelector("table");
  if (!table || common.closest("td, th")) return;
  const rows = [...table.rows].filter((row, place) => !place || selection.containsNode(row, true));
  const grid = stamped(rows.map((row) => [...row.cells].map(whole)));
  event.clipboardData.setData("text/plain", asTsv(grid));
  event.clipboardData.setData("text/html", asHtml(grid));
  event.preventDefault();
});

for (const [kind, act] of Object.entries({ png: savePng, tsv: saveTsv, copy: copyTable })) {
  for (const button of document.querySelectorAll(`button.${kind}`)) button.addEventListener("click", () => act(button));
}

let folded = [];
addEventListener("beforeprint", () => {
  folded = document.querySelectorAll("details:not([open])");
  for (const part of folded) part.open = true;
});
addEventListener("afterprint", () => {
  for (const part of folded) part.open = false;
});
