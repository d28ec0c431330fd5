// The charts, drawn by uPlot.

const DAY = 86_400_000;

/** The charts by the id of their container. @type {Map<string, uPlot>} */
const charts = new Map();
const timeCharts = ["equity", "drawdown", "price", "strategy-pnl"];

/** The times that the reader has zoomed to. @type {Span | null} */
let zoom = null;

/** @param {number[]} times @param {number} minimum margin @returns {Span} */
function computeSpan(times, minimum) {
  const [min, max] = [Math.min(...times), Math.max(...times)];
  const margin = Math.max((max - min) / 100, minimum);
  return { min: min - margin, max: max + margin };
}

const fullSpan = computeSpan(
  [
    ...report.accounts.map((a) => a.equity),
    ...report.markets.flatMap((m) => [m.price, ...Object.values(m.marks)]),
  ].flatMap((s) => [...s.time.slice(0, 1), ...s.time.slice(-1)]),
  1000,
);

/** @param {Span | null} span */
function zoomTo(span) {
  zoom = span;
  for (const id of timeCharts) charts.get(id)?.setScale("x", span ?? fullSpan);
  getElement("reset").hidden = !span;
  listDecisions();
  listTrades();
}

const dateFormats = /** @type {const} */ ([
  [365 * DAY, "{YYYY}"],
  [28 * DAY, "{MMM} {YYYY}"],
  [DAY, "{D} {MMM}"],
  [60_000, "{HH}:{mm}"],
  [0, "{HH}:{mm}:{ss}"],
]);

/** @param {number} time @param {number} step between ticks. Midnight is named by its date. */
function formatTick(time, step) {
  const span = time % DAY ? step : Math.max(step, DAY);
  const format = dateFormats.find(([minimum]) => span >= minimum)?.[1] ?? "";
  return uPlot.fmtDate(format)(uPlot.tzDate(new Date(time), "Etc/UTC"));
}

/**
 * @param {string} id of the container
 * @param {{height: number, data: uPlot.AlignedData, series: uPlot.Series[], axis: (n: number | null) => string,
 *   days?: Span, range?: uPlot.Scale.Range, bands?: uPlot.Band[], legend?: uPlot.Legend}} chart
 */
function draw(id, chart) {
  const [container, daily] = [getElement(id), chart.days];
  charts.get(id)?.destroy();
  const axis = {
    stroke: getColour("faint"),
    font: "11px system-ui, sans-serif",
    grid: { stroke: getColour("rule"), width: 1 },
    ticks: { show: false },
  };
  /** @type {uPlot.Options} */
  const options = {
    width: container.clientWidth,
    height: chart.height,
    ms: 1,
    padding: [10, 18, 0, 0],
    tzDate: (time) => uPlot.tzDate(new Date(time), "Etc/UTC"),
    scales: {
      x: { ...(daily ?? zoom ?? fullSpan), range: (_, min, max) => [daily?.min ?? min, daily?.max ?? max] },
      y: chart.range ? { range: chart.range } : {},
    },
    series: [
      { label: " ", value: (_, time) => (time ? formatTime(time).slice(0, daily ? 10 : 19) : "") },
      ...chart.series,
    ],
    bands: chart.bands ?? [],
    legend: chart.legend ?? {},
    axes: [
      {
        ...axis,
        size: 28,
        space: 64,
        ...(daily && { incrs: [1, 2, 5, 10, 15, 30, 60, 90, 180, 365, 730, 1825, 3650, 36500].map((n) => n * DAY) }),
        values: (_, times, _axis, _space, step) => times.map((time) => formatTick(time, step)),
      },
      {
        ...axis,
        size: (_, labels) => Math.max(62, 14 + 7 * Math.max(0, ...(labels ?? []).map((l) => l.length))),
        values: (_, ticks) => ticks.map((n) => chart.axis(n)),
      },
    ],
    cursor: { y: false, drag: { x: true, y: false, setScale: false }, bind: { dblclick: () => null } },
    hooks: {
      setSelect: [
        (u) => {
          const { left, width } = u.select;
          if (width > 4) zoomTo({ min: u.posToVal(left, "x"), max: u.posToVal(left + width, "x") });
          u.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
        },
      ],
    },
  };
  charts.set(id, new uPlot(options, chart.data, container));
  charts.get(id)?.over.addEventListener("dblclick", () => zoomTo(null));
}

/** @param {string} id @param {string} message */
const drawPlaceholder = (id, message) => getElement(id).replaceChildren(createElement("p", "note", message));

/** @param {Series[]} all */
const alignSeries = (all) => uPlot.join(all.map((s) => [s.time, s.value]));

/**
 * Aligning leaves holes in a line. Its legend shows the value before the gap.
 * @param {(n: number | null) => string} format
 * @returns {uPlot.Series.Value}
 */
const formatLastValue = (format) => (u, _, series, index) => {
  const values = u.data[series];
  let i = index ?? values.length - 1;
  while (i > 0 && values[i] == null) i--;
  return format(values[i] ?? null);
};

/** @type {uPlot.Scale.Range} */
const computeRangeWithZero = (_, min, max) => {
  const [low, high] = [Math.min(min ?? 0, 0), Math.max(max ?? 0, 0)];
  const margin = (high - low) / 12 || 1;
  return [low - margin, high + margin];
};

function drawEquity() {
  const { accounts } = report;
  if (!accounts.length) return drawPlaceholder("equity", "No equity was recorded.");
  const colours = ["blue", "red", "violet", "amber"].map(getColour);
  const lines = accounts.map((a, i) => ({
    label: a.name,
    stroke: colours[i],
    width: i ? 1.25 : 1.75,
    spanGaps: true,
    points: { show: a.equity.time.length < 3 },
  }));
  draw("equity", {
    height: 200,
    data: alignSeries(accounts.map((a) => a.equity)),
    series: lines.map((line) => ({ ...line, value: formatLastValue(formatUSD) })),
    axis: formatAxisUSD,
  });
  draw("drawdown", {
    height: 110,
    data: alignSeries(accounts.map((a) => a.drawdown)),
    series: lines.map((line) => ({
      ...line,
      width: 1,
      fill: `${line.stroke}22`,
      fillTo: 0,
      value: formatLastValue(formatPercent),
    })),
    range: (_, min) => [Math.min(min ?? 0, -0.1) * 1.1, 0],
    axis: formatPercent,
  });
}

/** Each mark's colour, its sign, and its outline in pixels. @type {Record<string, [string, string, number[][]]>} */
// biome-ignore format: a table
const markStyles = {
  "Stop set": ["amber", "–", [[-4, -1], [4, -1], [4, 1], [-4, 1]]],
  "Buy entry": ["green", "▲", [[0, 3], [4, 10], [-4, 10]]],
  "Sell entry": ["violet", "▼", [[0, -3], [4, -10], [-4, -10]]],
  Exit: ["blue", "■", [[-3, -3], [3, -3], [3, 3], [-3, 3]]],
  "Stopped out": ["red", "◆", [[0, -5], [4, 0], [0, 5], [-4, 0]]],
  Liquidated: ["ink", "◆", [[0, -8], [7, 0], [0, 8], [-7, 0]]],
};

/** The minimum distance in pixels between two markers of one kind. Zooming in shows the rest. */
const MARKER_SPACING = 16;

/** @param {number[][]} outline @returns {uPlot.Series.PathBuilder} */
const createMarkerPaths = (outline) => (u, series, from, to) => {
  const fill = new Path2D();
  let previousX = -Infinity;
  for (let i = from; i <= to; i++) {
    const value = u.data[series][i];
    if (value == null) continue;
    const [x, y] = [u.valToPos(u.data[0][i], "x", true), u.valToPos(value, "y", true)];
    if (x - previousX < MARKER_SPACING * uPlot.pxRatio) continue;
    previousX = x;
    for (const [n, [dx, dy]] of outline.entries())
      fill[n ? "lineTo" : "moveTo"](x + dx * uPlot.pxRatio, y + dy * uPlot.pxRatio);
  }
  return { fill };
};

/** The legend receives the nearest mark, however far off. @type {uPlot.Series.Value} */
const formatNearCursor = (u, price, _, index) =>
  index != null && Math.abs(u.valToPos(u.data[0][index], "x") - (u.cursor.left ?? 0)) < 8 ? formatNumber(price) : "";

const marketSelect = /** @type {HTMLSelectElement} */ (getElement("market"));

function drawPrice() {
  const market = report.markets[marketSelect.selectedIndex];
  if (!market) return drawPlaceholder("price", "Nothing was traded.");
  getElement("price-note").textContent =
    `${market.symbol} in USD. Crowded markers appear on zooming in. ${market.note}`;
  const { time, value, low = [], high = [] } = market.price;
  const kinds = Object.keys(markStyles).filter((kind) => market.marks[kind]);
  const edge = {
    class: "edge",
    stroke: `${getColour("faint")}77`,
    width: 0.75,
    spanGaps: true,
    points: { show: false },
  };
  draw("price", {
    height: 310,
    data: alignSeries([
      { time, value: high },
      { time, value: low },
      ...kinds.map((kind) => market.marks[kind]),
      { time, value },
    ]),
    series: [
      { ...edge, label: "High" },
      { ...edge, label: "Low" },
      ...kinds.map((kind) => {
        const [tone, sign, outline] = markStyles[kind];
        return {
          label: `${sign} ${kind}`,
          stroke: getColour(tone),
          fill: getColour(tone),
          width: 0,
          paths: createMarkerPaths(outline),
          points: { show: false },
          value: formatNearCursor,
        };
      }),
      // The last series is drawn on top.
      {
        label: "Price",
        stroke: getColour("ink"),
        width: 1,
        spanGaps: true,
        points: { show: false },
        value: formatLastValue(formatNumber),
      },
    ],
    legend: { markers: { show: false, width: 0 } },
    bands: [{ series: [1, 2], fill: `${getColour("faint")}55` }],
    axis: formatNumber,
  });
}

function drawDays() {
  const { time, result, limit, fees, funding } = report.days;
  if (!time) {
    drawPlaceholder("days", "No day was recorded.");
    return drawPlaceholder("costs", "No day was recorded.");
  }
  const days = computeSpan(time, 0.7 * DAY);
  const paths = uPlot.paths.bars?.({ size: [0.7, 40, 1] });
  /** @type {uPlot.Series.Value} */
  const value = (_, usd) => formatUSD(usd);
  const bars = { paths, width: 0, points: { show: false }, value };
  const past = result.map((usd, i) => usd < (limit[i] ?? -Infinity));
  const drawn = [
    { label: "Gain", tone: "green", values: result.map((usd) => (usd >= 0 ? usd : null)) },
    { label: "Loss", tone: "amber", values: result.map((usd, i) => (usd < 0 && !past[i] ? usd : null)) },
    { label: "Past the limit", tone: "red", values: result.map((usd, i) => (past[i] ? usd : null)) },
  ].filter((kind) => kind.values.some((usd) => usd != null));
  /** A level for each day, as wide as the day. @type {uPlot.Series.PathBuilder} */
  const levels = (u) => {
    const stroke = new Path2D();
    for (const [i, usd] of limit.entries()) {
      if (usd == null) continue;
      const y = u.valToPos(usd, "y", true);
      stroke[limit[i - 1] == null ? "moveTo" : "lineTo"](u.valToPos(time[i] - DAY / 2, "x", true), y);
      stroke.lineTo(u.valToPos(time[i] + DAY / 2, "x", true), y);
    }
    return { stroke };
  };
  draw("days", {
    height: 190,
    days,
    data: [time, ...drawn.map((kind) => kind.values), limit],
    series: [
      ...drawn.map(({ label, tone }) => ({ ...bars, label, fill: getColour(tone) })),
      { label: "Limit", stroke: getColour("red"), dash: [5, 4], paths: levels, points: { show: false }, value },
    ],
    range: computeRangeWithZero,
    axis: formatAxisUSD,
  });
  if (fees.every((usd) => usd == null)) return drawPlaceholder("costs", "They are logged when a day ends.");
  const line = { width: 1.75, spanGaps: true, value: formatLastValue(formatUSD) };
  draw("costs", {
    height: 190,
    days,
    data: [time, fees, funding],
    series: [
      { ...line, label: "Fees", stroke: getColour("violet") },
      { ...line, label: "Funding", stroke: getColour("blue") },
    ],
    range: computeRangeWithZero,
    axis: formatAxisUSD,
  });
}

function drawStrategies() {
  if (!report.strategies.length) return;
  const colours = ["blue", "green", "violet", "amber", "red", "ink"].map(getColour);
  draw("strategy-pnl", {
    height: 200,
    data: alignSeries(report.strategies.map((strategy) => strategy.pnl)),
    series: report.strategies.map((strategy, i) => ({
      label: strategy.name,
      stroke: colours[i],
      width: 1.5,
      spanGaps: true,
      paths: uPlot.paths.stepped?.({ align: 1 }),
      points: { show: false },
      value: formatLastValue(formatUSD),
    })),
    range: computeRangeWithZero,
    axis: formatAxisUSD,
  });
}

function drawAll() {
  drawStrategies();
  drawEquity();
  drawPrice();
  drawDays();
}

function startCharts() {
  marketSelect.append(...report.markets.map((market) => new Option(market.symbol)));
  marketSelect.hidden = report.markets.length < 2;
  marketSelect.addEventListener("change", drawPrice);
  getElement("reset").addEventListener("click", () => zoomTo(null));
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
  new ResizeObserver(() => {
    for (const [id, chart] of charts) {
      if (chart.width !== getElement(id).clientWidth)
        chart.setSize({ width: getElement(id).clientWidth, height: chart.height });
    }
  }).observe(document.body);
  drawAll();
}

startCharts();
