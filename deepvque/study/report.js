"use strict";

// The study's data, and what the reader has chosen to see.

const { study, described, level } = page.data;

const distinct = (values) => [...new Set(values)];
const column = (rows, key) => rows.map((row) => row[key]);
const where = (rows, key, value) => rows.filter((row) => row[key] === value);
const figure = (value) => (value === null ? "undefined" : value.toFixed(3));
const shortened = (name, most = 40) =>
  name.length > most ? `${name.slice(0, 0.6 * most)}…${name.slice(-0.3 * most)}` : name;
const fisherZ = (srcc) =>
  srcc === null || srcc === undefined ? null : Math.atanh(Math.max(-0.999, Math.min(srcc, 0.999)));

const metrics = column(study.metrics, "metric");
const scenes = distinct(column(study.videos, "scene"));
const chosen = { metric: metrics[0], rule: "mean", scene: null, shading: "srcc" };

// The best first, and the undefined last.
function ranked(metric) {
  const key = (row) => row.srcc_weighted ?? row.srcc_equal ?? -2;
  return where(study.rules, "metric", metric).sort((a, b) => key(b) - key(a));
}

// The pieces that the charts of several parts are made of.

const [BLUE, ORANGE, GREEN] = page.colours;
const GREY = "#586474";

function rangeOf(values) {
  const known = values.filter((value) => value !== null && value !== undefined).sort((a, b) => a - b);
  if (!known.length) return [0, 1];
  const margin = (known.at(-1) - known[0]) * 0.05 || 0.05;
  return [known[0] - margin, known.at(-1) + margin];
}

function verticalLine(x, line) {
  return x === null || x === undefined
    ? []
    : [{ type: "line", x0: x, x1: x, yref: "paper", y0: 0, y1: 1, line, layer: "below" }];
}

// The layout of a chart with a row for each rule. Rows are numbers, so that dots can sit between them.
function rowsLayout(names, title, range, { mean, rowHeight = 22 }) {
  return {
    height: 60 + rowHeight * names.length,
    showlegend: false,
    margin: { l: 10, r: 10, t: 20, b: 10 },
    xaxis: { title: { text: title }, range },
    yaxis: { tickvals: [...names.keys()], ticktext: names, range: [names.length - 0.5, -0.5], fixedrange: true },
    shapes: verticalLine(mean, { color: GREY, dash: "dash", width: 1.5 }),
  };
}

// Good rules crowd near an SRCC of 1, so they are drawn in Fisher's z, with ticks that say the SRCC.
function stretchedTicks(chart, [low, high]) {
  const gap = ((high - low) * 38) / Math.max(chart.clientWidth - 210, 100);
  const ticks = [];
  for (const srcc of [
    0.999, 0.995, 0.99, 0.98, 0.97, 0.95, 0.9, 0.85, 0.8, 0.7, 0.6, 0.5, 0.4, 0.2, 0, -0.5, -0.8, -0.95,
  ]) {
    if (fisherZ(srcc) < high && (!ticks.length || fisherZ(ticks.at(-1)) - fisherZ(srcc) > gap)) ticks.push(srcc);
  }
  return { tickvals: ticks.map(fisherZ), ticktext: ticks.map(String), tickangle: 0 };
}

function dots(x, marker, more = {}) {
  return { x, y: [...x.keys()], mode: "markers", marker: { size: 9, ...marker }, hoverinfo: "text", ...more };
}

// Adds a titled chart to a grid, and returns the element to draw in.
function addPanel(grid, title) {
  const chart = page.element("div", { class: "chart" });
  grid.append(page.element("div", {}, page.element("h3", { title }, title), chart));
  return chart;
}

// Part 1: each rule at its defaults, and tuned.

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
    const hovertext = own.map(
      (row) => `${row.rule}<br>default ${figure(row.before)}<br>${described[row.setting]}: ${figure(row.after)}`,
    );
    const links = {
      x: own.flatMap((row) => [row.before, row.after, null]),
      y: own.flatMap((_, at) => [at, at, null]),
      mode: "lines",
      line: { color: "#aab3c0", width: 2 },
      hoverinfo: "skip",
    };
    const before = dots(column(own, "before"), { symbol: "circle-open", color: GREY, size: 12 }, { hovertext });
    const after = dots(column(own, "after"), { color: BLUE }, { hovertext });
    const range = rangeOf(own.flatMap((row) => [row.before, row.after, row.mean]));
    const title = protocol === "one" ? "held-out SRCC" : "SRCC within scenes";
    page.plot(charts[index], [links, before, after], rowsLayout(column(own, "rule"), title, range, own[0]));
  });
}

// Part 2: the rules in order.

async function drawRanking(chart, metric, chooseRule) {
  const ceiling = fisherZ(study.noise_ceiling?.srcc_weighted);
  const keys = ["srcc_weighted", "srcc_equal", "srcc_low", "srcc_high"];
  const range = rangeOf([ceiling, ...keys.flatMap((key) => column(study.rules, key).map(fisherZ))]);
  const rows = ranked(metric);
  const [centres, equals, lows, highs] = keys.map((key) => column(rows, key).map(fisherZ));
  const weighted = dots(
    centres,
    { color: rows.map((row) => (row.p_adjusted <= level ? ORANGE : BLUE)) },
    {
      hovertext: rows.map(
        (row) => `${row.rule}<br>weighted ${figure(row.srcc_weighted)}<br>equal ${figure(row.srcc_equal)}`,
      ),
      error_x: {
        array: centres.map((centre, at) => (highs[at] ?? centre) - centre),
        arrayminus: centres.map((centre, at) => centre - (lows[at] ?? centre)),
        color: "#8fb9d6",
        width: 0,
      },
    },
  );
  const equal = dots(equals, { symbol: "diamond-open", color: GREY, size: 11 }, { hoverinfo: "skip" });
  const layout = rowsLayout(column(rows, "rule"), "SRCC within scenes", range, {
    mean: centres[column(rows, "rule").indexOf("mean")],
  });
  Object.assign(layout.xaxis, stretchedTicks(chart, range));
  layout.margin.r = 44;
  const atRight = { xref: "paper", x: 1, xanchor: "left", showarrow: false, font: { color: GREY } };
  layout.annotations = rows.map((row, y) => ({ ...atRight, y, text: row.srcc_weighted?.toFixed(3) ?? "–" }));
  layout.shapes.push(...verticalLine(ceiling, { color: GREEN, width: 1.5 }));
  await page.plot(chart, [weighted, equal], { ...layout, hovermode: "y", dragmode: false }, { displayModeBar: false });
  // Plotly reports clicks on marks only. Here the whole row counts, with its label.
  chart.addEventListener("click", (event) => {
    const area = chart.querySelector(".nsewdrag").getBoundingClientRect();
    const row = rows[Math.floor(((event.clientY - area.top) / area.height) * rows.length)];
    if (row) chooseRule(metric, row.rule);
  });
}

// Part 3: each rule in each scene.

// The rules of the chosen metric, best first, each with its cells in the order of the scenes.
function sceneCells() {
  const cells = where(study.scenes, "metric", chosen.metric);
  return ranked(chosen.metric).map(({ rule }) => ({ rule, cells: where(cells, "rule", rule) }));
}

function drawSceneDots() {
  const rules = sceneCells();
  const traces = scenes.map((scene, index) => {
    const { color, symbol } = page.mark(index);
    const offset = scenes.length > 1 ? 0.66 * (index / (scenes.length - 1) - 0.5) : 0;
    return dots(
      rules.map(({ cells }) => fisherZ(cells[index].srcc)),
      { color, symbol, size: scene === chosen.scene || scenes.length < 10 ? 9 : 6, opacity: 0.85 },
      {
        y: rules.map((_, row) => row + offset),
        visible: chosen.scene === null || chosen.scene === scene,
        hovertext: rules.map(({ rule, cells }) => `${page.label(scene)}<br>${rule}: ${figure(cells[index].srcc)}`),
      },
    );
  });
  const range = rangeOf(traces.flatMap((trace) => trace.x));
  const layout = rowsLayout(column(rules, "rule"), "SRCC", range, { rowHeight: scenes.length < 10 ? 28 : 36 });
  Object.assign(layout.xaxis, stretchedTicks(byId("scene-dots"), range));
  layout.yaxis.showgrid = false;
  const band = {
    type: "rect",
    xref: "paper",
    x0: 0,
    x1: 1,
    fillcolor: "rgba(88,100,116,0.07)",
    line: { width: 0 },
    layer: "below",
  };
  layout.shapes = [...rules.keys()]
    .filter((row) => row % 2 === 0)
    .map((row) => ({ ...band, y0: row - 0.5, y1: row + 0.5 }));
  page.plot(byId("scene-dots"), traces, layout);
}

function addSceneLegend() {
  const buttons = scenes.map((scene, index) => {
    const { color, glyph } = page.mark(index);
    const swatch = page.element("span", { style: `color: ${color}`, "aria-hidden": true }, `${glyph} `);
    const button = page.element("button", { "aria-pressed": false }, swatch, scene);
    button.addEventListener("click", () => {
      chosen.scene = chosen.scene === scene ? null : scene;
      buttons.forEach((each, at) => each.setAttribute("aria-pressed", scenes[at] === chosen.scene));
      drawSceneDots();
    });
    return button;
  });
  byId("scene-legend").append(...buttons);
}

function drawHeatmap() {
  const rules = sceneCells();
  const ofMean = where(rules, "rule", "mean")[0].cells;
  const showsGain = chosen.shading === "gain";
  const shown = (srcc, mean) => (!showsGain ? srcc : srcc === null || mean === null ? null : srcc - mean);
  const z = scenes.map((_, at) => rules.map(({ cells }) => shown(cells[at].srcc, ofMean[at].srcc)));
  // The scale ends short of the worst twentieth, which would leave all the other cells one colour.
  const sorted = z
    .flat()
    .filter((value) => value !== null)
    .sort((a, b) => a - b);
  const low = sorted[Math.floor(sorted.length / 20)] ?? 0;
  const reach = Math.max(-low, sorted.at(-1 - Math.floor(sorted.length / 20)) ?? 0, 0.01);
  const shading = showsGain
    ? {
        zmin: -reach,
        zmax: reach,
        colorscale: [
          [0, "#e08a4c"],
          [0.5, "#ffffff"],
          [1, "#4f9fd1"],
        ],
      }
    : {
        zmin: Math.min(low, 0.99),
        zmax: 1,
        colorscale: [
          [0, "#f7fbff"],
          [1, "#4f9fd1"],
        ],
      };
  const text = z.map((row) => row.map((value) => value?.toFixed(2) ?? ""));
  const hovertext = z.map((row, at) =>
    row.map((value, x) => `${page.label(scenes[at])}<br>${rules[x].rule}: ${figure(value)}`),
  );
  const labels = ofMean.map((cell) =>
    page.label(`${shortened(cell.scene, innerWidth < 600 ? 20 : 40)} (${cell.videos})`),
  );
  const axis = { fixedrange: true, showgrid: false };
  const look = {
    texttemplate: "%{text}",
    textfont: { size: 11, color: "#1c2430" },
    xgap: 1,
    ygap: 1,
    showscale: false,
  };
  page.plot(byId("scene-heatmap"), [{ type: "heatmap", z, text, hovertext, hoverinfo: "text", ...look, ...shading }], {
    height: 130 + 24 * scenes.length,
    margin: { l: 10, r: 60, t: 120, b: 10 },
    xaxis: { ...axis, tickvals: [...rules.keys()], ticktext: column(rules, "rule"), side: "top", tickangle: -40 },
    yaxis: { ...axis, tickvals: [...scenes.keys()], ticktext: labels, autorange: "reversed" },
  });
}

// Part 4: each video against its MOS.

const videoCharts = scenes.map((scene) => addPanel(byId("video-charts"), scene));
for (const chart of videoCharts) chart.before(page.element("p", { class: "note" }));

function drawVideos() {
  const { metric, rule } = chosen;
  const { setting } = where(where(study.rules, "metric", metric), "rule", rule)[0];
  const info = where(study.metrics, "metric", metric)[0];
  byId("chosen-rule").textContent = rule;
  byId("video-note").textContent = [
    described[setting] && `Parameters: ${described[setting]}.`,
    info.pooled_as_mse && "Pooled as MSE, and shown in dB.",
    info.lower_is_better && "Lower is better, so the SRCC is given with its sign turned.",
    study.videos.some((video) => video.ci) && "Bars are 95% intervals of MOS.",
  ]
    .filter(Boolean)
    .join(" ");
  const videos = study.videos.map((video, at) => ({ ...video, value: study.values[metric][rule][at] }));
  const cells = where(where(study.scenes, "metric", metric), "rule", rule);
  const mosRange = rangeOf(videos.flatMap((video) => [video.mos - video.ci, video.mos + video.ci]));
  const allShots = distinct(column(videos, "shot"));
  scenes.forEach((scene, index) => {
    const own = where(videos, "scene", scene);
    const shots = distinct(column(own, "shot"));
    const traces = shots.map((shot) => {
      const points = where(own, "shot", shot);
      // A shot keeps its colour in every scene, while there are colours enough.
      const { color, symbol } = page.mark((allShots.length <= page.colours.length ? allShots : shots).indexOf(shot));
      return dots(
        column(points, "value"),
        { color, symbol, size: 6 },
        {
          y: column(points, "mos"),
          name: page.label(shortened(shot || "no shot")),
          error_y: { array: column(points, "ci"), color: `${color}66`, thickness: 1, width: 0 },
          hovertext: points.map(
            (point) =>
              `${page.label(shortened(point.video))}<br>${+point.value.toPrecision(5)}, MOS ${point.mos.toFixed(2)}`,
          ),
        },
      );
    });
    const chart = videoCharts[index];
    chart.previousElementSibling.textContent = `SRCC ${figure(cells[index].srcc)}, ${cells[index].videos} videos`;
    page.plot(chart, traces, {
      height: allShots.length > 1 ? 250 : 210,
      margin: { l: 40, r: 8, t: 8, b: 36 },
      showlegend: allShots.length > 1,
      legend: { orientation: "h", y: 1, yanchor: "bottom", font: { size: 11 } },
      xaxis: { title: { text: page.label(metric) }, automargin: false },
      yaxis: { title: { text: "MOS" }, range: mosRange, automargin: false },
    });
  });
}

// Draws the parts, and connects the controls to them.

// Buttons of which one is pressed.
function buttonGroup(group, choose) {
  const press = (pressed) => {
    for (const button of group.children) button.setAttribute("aria-pressed", button === pressed);
    choose(pressed.value);
  };
  for (const button of group.children) button.addEventListener("click", () => press(button));
  press(group.firstElementChild);
}

function showMetric(metric) {
  chosen.metric = byId("metric").value = metric;
  const rules = where(study.rules, "metric", metric);
  if (!column(rules, "rule").includes(chosen.rule)) chosen.rule = "mean";
  byId("rule").replaceChildren(...rules.map(({ rule }) => new Option(rule, rule, false, rule === chosen.rule)));
  for (const name of document.querySelectorAll(".chosen-metric")) name.textContent = metric;
  for (const table of document.querySelectorAll("[data-metric]")) table.hidden = table.dataset.metric !== metric;
  const twins = rules.filter((row) => row.identical_to).map((row) => `${row.rule} and ${row.identical_to}`);
  byId("identical").textContent = twins.length ? `Identical on these data: ${twins.join("; ")}.` : "";
  drawSceneDots();
  drawHeatmap();
  drawVideos();
}

function showRule(metric, rule) {
  chosen.rule = rule;
  showMetric(metric);
  byId("videos").scrollIntoView();
}

addSceneLegend();
if (byId("protocols")) {
  const charts = metrics.map((metric) => addPanel(byId("tuning-charts"), metric));
  buttonGroup(byId("protocols"), (protocol) => drawTuning(charts, protocol));
}
const rankingCharts = metrics.map((metric) => addPanel(byId("ranking-charts"), metric));
metrics.forEach((metric, index) => drawRanking(rankingCharts[index], metric, showRule));
showMetric(chosen.metric);
buttonGroup(byId("shadings"), (shading) => {
  chosen.shading = shading;
  drawHeatmap();
});
byId("metric").addEventListener("change", (event) => showMetric(event.target.value));
byId("rule").addEventListener("change", (event) => {
  chosen.rule = event.target.value;
  drawVideos();
});
