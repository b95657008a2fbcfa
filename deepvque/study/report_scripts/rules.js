"use strict";

// Part 1: the rules that come nearest to beating the mean.

const GAIN_KEY = [{ text: "gain over the mean, with its 95% interval", color: BLUE, symbol: "circle" }, WINNER_KEY, MEAN_KEY];

function drawGains(chart, metric) {
  const rows = challengers[metric];
  const [gains, lows, highs] = ["gain", "gain_low", "gain_high"].map((key) => column(rows, key));
  const texts = rows.map((row) => withInterval(signed, row.gain, row.gain_low, row.gain_high));
  const tips = rows.map((row, at) => `${row.rule}\n${texts[at]}\nadjusted p = ${figure(row.p_adjusted)}`);
  const layout = rowsLayout(column(rows, "rule"), "Gain in SROCC", rangeOf([0, ...gains, ...lows, ...highs]), { mean: 0 });
  if (chart.clientWidth > 480) addFiguresAtRight(layout, texts, 150);
  const trace = dots(gains, { color: verdictColours(rows) }, { tips, error_x: bars(gains, lows, highs) });
  page.plot(chart, [trace], layout, { title: `Largest gains over the mean of ${metric}`, key: GAIN_KEY });
}

// Part 2: the rules in order.

const CEILING_LINE = { color: GREEN, dash: "solid", width: 1.5 };
const RANKING_KEY = [
  { text: "scenes weighted by their size, with the 95% interval", color: BLUE, symbol: "circle" },
  WINNER_KEY,
  { text: "scenes weighted equally", color: GREY, symbol: "diamond-open" },
  MEAN_KEY,
  ...(study.noise_ceiling ? [{ text: "noise ceiling", ...CEILING_LINE }] : []),
];

async function drawRanking(chart, metric) {
  const ceiling = fisherZ(study.noise_ceiling?.srcc_weighted);
  const keys = ["srcc_weighted", "srcc_equal", "srcc_low", "srcc_high"];
  const range = rangeOf([ceiling, ...keys.flatMap((key) => column(study.rules, key).map(fisherZ))]);
  const rows = ranked(metric);
  const [centres, equals, lows, highs] = keys.map((key) => column(rows, key).map(fisherZ));
  const tips = rows.map((row) => {
    const srocc = withInterval(figure, row.srcc_weighted, row.srcc_low, row.srcc_high);
    return `${row.rule}\nSROCC ${srocc}\nwith equal weights ${figure(row.srcc_equal)}`;
  });
  const weighted = dots(centres, { color: verdictColours(rows) }, { tips, error_x: bars(centres, lows, highs) });
  const equal = dots(equals, { symbol: "diamond-open", color: GREY, size: 11 });
  const layout = rowsLayout(column(rows, "rule"), "SROCC within scenes", range, {
    mean: centres[column(rows, "rule").indexOf("mean")],
  });
  Object.assign(layout.xaxis, stretchedTicks(chart, range));
  addFiguresAtRight(layout, rows.map((row) => row.srcc_weighted?.toFixed(3) ?? "–"), 44);
  layout.shapes.push(...verticalLine(ceiling, CEILING_LINE));
  const open = (row) => chooseInVideos({ metric, rule: row.rule });
  const about = { title: `Rules on ${metric} at their defaults`, key: RANKING_KEY, pick: (_, at) => open(rows[at]) };
  await page.plot(chart, [weighted, equal], { ...layout, hovermode: "y", dragmode: false }, about);
  // Plotly reports clicks on marks only. Here the whole row counts, with its label.
  chart.addEventListener("click", (event) => {
    const area = chart.querySelector(".nsewdrag").getBoundingClientRect();
    const row = rows[Math.floor(((event.clientY - area.top) / area.height) * rows.length)];
    if (row) open(row);
  });
}

// Part 3: each rule at its defaults, and tuned.

const TUNING_KEY = [
  { text: "default", color: GREY, symbol: "circle-open" },
  { text: "tuned", color: BLUE, symbol: "circle" },
  MEAN_KEY,
];

function drawTuning(charts, protocol) {
  for (const part of document.querySelectorAll("[data-protocol]")) part.hidden = part.dataset.protocol !== protocol;
  const untuned = (metric, rule) => where(where(study.rules, "metric", metric), "rule", rule)[0].srcc_weighted;
  const rows =
    protocol === "one"
      ? study.tuning.map((row) => ({ ...row, before: row.srcc_default, after: row.srcc_held_out, mean: row.srcc_mean }))
      : study.leave_one_scene_out.map((row) => ({
          ...row,
          before: untuned(row.metric, row.rule),
          after: row.srcc_weighted,
          mean: untuned(row.metric, "mean"),
        }));
  metrics.forEach((metric, index) => {
    const own = where(rows, "metric", metric);
    const tips = own.map((row) => `${row.rule}\ndefault ${figure(row.before)}\n${described[row.setting]}: ${figure(row.after)}`);
    const links = {
      x: own.flatMap((row) => [row.before, row.after, null]),
      y: own.flatMap((_, at) => [at, at, null]),
      mode: "lines",
      line: { color: "var(--edge)", width: 2 },
    };
    const before = dots(column(own, "before"), { symbol: "circle-open", color: GREY, size: 12 }, { tips });
    const after = dots(column(own, "after"), { color: BLUE }, { tips });
    const range = rangeOf(own.flatMap((row) => [row.before, row.after, row.mean]));
    const title = protocol === "one" ? "held-out SROCC" : "SROCC within scenes";
    const how = protocol === "one" ? `on ${study.tuned_on}` : "on the other scenes";
    const layout = rowsLayout(column(own, "rule"), title, range, own[0]);
    page.plot(charts[index], [links, before, after], layout, { title: `Rules on ${metric}, tuned ${how}`, key: TUNING_KEY });
  });
}
