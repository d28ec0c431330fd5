// The list of closed trades.

const TRADE_PAGE_SIZE = 15;
const formatRatio = createFormatter({ minimumFractionDigits: 2, maximumFractionDigits: 2 });

/** @param {number} [rowCount] */
function listTrades(rowCount = TRADE_PAGE_SIZE) {
  if (!report.trades.length) return;
  const visible = report.trades.filter(
    ([openedAt, closedAt]) => !zoom || (closedAt >= zoom.min && openedAt <= zoom.max),
  );
  getElement("trades-note").textContent =
    `Newest first. ${formatNumber(Math.min(rowCount, visible.length))} of ${formatNumber(zoom ? visible.length : report.tradeCount)}` +
    (zoom ? " in the zoomed period." : ".") +
    (report.trades.length < report.tradeCount
      ? ` This page keeps the latest ${formatNumber(report.trades.length)}.`
      : "");
  getElement("trade-rows").replaceChildren(...visible.slice(0, rowCount).map(createTradeRow));
  const button = getElement("more-trades");
  button.hidden = visible.length <= rowCount;
  button.onclick = () => listTrades(rowCount + PAGE_SIZE);
}

/** @param {Trade} trade */
function createTradeRow([openedAt, closedAt, symbol, side, size, entry, exit, netPnl, rMultiple, exitCause]) {
  const details = [
    formatRatio(rMultiple),
    side,
    ...[openedAt, closedAt].map(formatTime),
    ...[size, entry, exit].map(formatNumber),
    exitCause,
  ];
  return createElement(
    "tr",
    "",
    createElement("th", "", symbol),
    createElement("td", netPnl < 0 ? "loss" : "gain", formatUSD(netPnl)),
    ...details.map((text) => createElement("td", "", text)),
  );
}

listTrades();
