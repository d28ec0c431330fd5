// The list of decisions and its filters.

const PAGE_SIZE = 100;

const filters = /** @type {HTMLFormElement} */ (getElement("filters"));

/** @param {string} name */
const getField = (name) => /** @type {HTMLInputElement | HTMLSelectElement} */ (filters.elements.namedItem(name));

/** Where in a row each drop-down's value is. */
const columns = /** @type {const} */ ([
  ["action", 1],
  ["symbol", 2],
  ["status", 5],
  ["strategy", 8],
]);
const ANY_REFUSAL = "any refusal";

/** @type {Row[]} */
let matching = [];

function listDecisions() {
  const words = getField("text").value.toLowerCase().split(/\s+/).filter(Boolean);
  const selected = columns
    .map(([name, column]) => ({ column, value: getField(name).value }))
    .filter(({ value }) => value);
  matching = report.rows
    .filter((row) => {
      if (zoom && (row[0] < zoom.min || row[0] > zoom.max)) return false;
      if (
        !selected.every(({ column, value }) => row[column] === value || (value === ANY_REFUSAL && row[4] === "refused"))
      )
        return false;
      const text = words.length ? `${formatTime(row[0])} ${row.slice(1).join(" ")}`.toLowerCase() : "";
      return words.every((word) => text.includes(word));
    })
    .reverse();

  const kept = report.rows.length;
  getElement("shown").textContent =
    `${formatNumber(matching.length)} of ${formatNumber(kept)}` +
    (zoom ? `, from ${formatTime(zoom.min)} to ${formatTime(zoom.max)}.` : ".") +
    (kept < report.records
      ? ` The log has ${formatNumber(report.records)} records; this page keeps the latest of each kind.`
      : "");
  getElement("rows").replaceChildren();
  listMore();
}

function listMore() {
  const body = getElement("rows");
  const from = body.childElementCount;
  for (const [time, action, symbol, request, tone, status, outcome, reason, strategy] of matching.slice(
    from,
    from + PAGE_SIZE,
  )) {
    /** @param {string} head @param {string} style @param {string} rest */
    const createLabeledCell = (head, style, rest) =>
      createElement("div", "", head && createElement("b", style, head), rest);
    const cells = [
      formatTime(time),
      strategy ? `${action} · ${strategy}` : action,
      createLabeledCell(symbol, "", request),
      createLabeledCell(status, tone, outcome),
      createElement("div", "", reason),
    ];
    body.append(createElement("tr", "", ...cells.map((cell) => createElement("td", "", cell))));
  }
  getElement("more").hidden = body.childElementCount === matching.length;
}

// The filters are kept in the address, so that a reload or a link shows the same rows.
function readURLFragment() {
  const parameters = new URLSearchParams(location.hash.slice(1));
  for (const name of ["text", ...columns.map(([name]) => name)]) {
    getField(name).value = parameters.get(name) ?? "";
    if (!getField(name).value) getField(name).value = ""; // not among the choices
  }
  listDecisions();
}

function applyFilters() {
  listDecisions();
  const parameters = [...new FormData(filters)]
    .filter(([, value]) => value)
    .map(([name, value]) => [name, String(value)]);
  history.replaceState(null, "", `#${new URLSearchParams(parameters)}`);
}

function startList() {
  if (report.rows.some((row) => row[4] === "refused"))
    getField("status").append(new Option("Any refusal", ANY_REFUSAL));
  for (const [name, column] of columns) {
    const values = new Set(report.rows.map((row) => row[column] ?? "").filter(Boolean));
    for (const value of [...values].sort()) getField(name).append(new Option(value, value));
  }
  getField("strategy").hidden = !report.rows.some((row) => row[8]);
  filters.addEventListener("input", applyFilters);
  filters.addEventListener("submit", (event) => event.preventDefault());
  getElement("more").addEventListener("click", listMore);
  for (const button of getElement("refusals").querySelectorAll("button")) {
    button.addEventListener("click", () => {
      filters.reset();
      getField("status").value = button.value;
      applyFilters();
      getElement("decisions").scrollIntoView();
    });
  }
  addEventListener("hashchange", readURLFragment);
  readURLFragment();
}

startList();
