// The report's data, and what the other scripts share. Text from the log only ever becomes a text node.

/**
 * Times are Unix milliseconds, and null is a gap.
 * @typedef {(number | null)[]} Values
 * @typedef {{time: number[], value: Values, low?: Values, high?: Values}} Series
 * @typedef {{name: string, equity: Series, drawdown: Series}} Account
 * @typedef {{time: number[] | null, result: number[], limit: Values, fees: Values, funding: Values}} Days
 * @typedef {{symbol: string, note: string, price: Series, marks: Record<string, Series>}} Market
 * @typedef {[time: number, action: string, symbol: string, request: string, tone: string, status: string, outcome: string, reason: string, strategy?: string]} Row
 * @typedef {[openedAt: number, closedAt: number, symbol: string, side: string, size: number, entry: number, exit: number, netPnl: number, rMultiple: number | null, exitCause: string]} Trade
 * @typedef {{accounts: Account[], days: Days, markets: Market[], records: number, rows: Row[], tradeCount: number, trades: Trade[], strategies: {name: string, pnl: Series}[]}} RunReport
 * @typedef {{min: number, max: number}} Span
 */

/** @param {string} id */
const getElement = (id) => /** @type {HTMLElement} */ (document.getElementById(id));

/** @type {RunReport} */
const report = JSON.parse(getElement("data").textContent ?? "");

/** @param {string} tag @param {string} className @param {(Node | string)[]} children */
function createElement(tag, className, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  node.append(...children);
  return node;
}

/** @param {string} name */
const getColour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

/** @param {Intl.NumberFormatOptions} options @param {string} unit */
function createFormatter(options, unit = "") {
  const format = new Intl.NumberFormat("en-US", { signDisplay: "negative", ...options });
  return (/** @type {number | null} */ n) => (n == null ? "" : format.format(n).replace("-", "−") + unit);
}

const formatUSD = createFormatter({ style: "currency", currency: "USD" });
const formatAxisUSD = createFormatter({ style: "currency", currency: "USD", trailingZeroDisplay: "stripIfInteger" });
const formatNumber = createFormatter({ maximumSignificantDigits: 9 });
const formatPercent = createFormatter({ maximumFractionDigits: 2 }, "%");

/** @param {number | null} time */
const formatTime = (time) => (time ? new Date(time).toISOString().slice(0, 19).replace("T", " ") : "–");
