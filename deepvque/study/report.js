"use strict";

// The study's data, and what the reader has chosen to see.

const { study, described, level, challengers, outlines } = page.data;

const distinct = (values) => [...new Set(values)];
const column = (rows, key) => rows.map((row) => row[key]);
const where = (rows, key, value) => rows.filter((row) => row[key] === value);
const figure = (value) => (value === null ? "undefined" : value.toFixed(3));
const signed = (value) => (value === null ? "undefined" : `${value < 0 ? "−" : "+"}${Math.abs(value).toFixed(3)}`);
const brief = (value) => String(+value.toPrecision(5));
const fisherZ = (srcc) =>
  srcc === null || srcc === undefined ? null : Math.atanh(Math.max(-0.999, Math.min(srcc, 0.999)));

const metrics = column(study.metrics, "metric");
const scenes = distinct(column(study.videos, "scene"));
let chosen; // the view in the address; its scene and video are "" for none

// The best first, and the undefined last.
function ranked(metric) {
  const key = (row) => row.srcc_weighted ?? row.srcc_equal ?? -2;
  return where(study.rules, "metric", metric).sort((a, b) => key(b) - key(a));
}

// The pieces that the charts of several parts are made of.

const [BLUE, ORANGE, GREEN] = page.colours;
const GREY = "var(--muted)";

const MEAN_LINE = { color: GREY, dash: "dash", width: 1.5 };
const MEAN_KEY = { text: "the mean", ...MEAN_LINE };
const WINNER_KEY = { text: "beats the mean", color: ORANGE, symbol: "circle" };
const verdictColours = (rows) => rows.map((row) => (row.p_adjusted !== null && row.p_adjusted <= level ? ORANGE : BLUE));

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
    margin: { l: 10, r: 10, t: 8, b: 10 },
    xaxis: { title: { text: title }, range },
    yaxis: { tickvals: [...names.keys()], ticktext: names, range: [names.length - 0.5, -0.5], fixedrange: true },
    shapes: verticalLine(mean, MEAN_LINE),
  };
}

// Good rules crowd near an SROCC of 1, so they are drawn in Fisher's z, with ticks that say the SROCC.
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
  return { x, y: [...x.keys()], mode: "markers", marker: { size: 9, ...marker }, ...more };
}

function bars(centres, lows, highs) {
  return {
    array: centres.map((centre, at) => (highs[at] ?? centre) - centre),
    arrayminus: centres.map((centre, at) => centre - (lows[at] ?? centre)),
    color: "var(--edge)",
    width: 0,
  };
}

function addFiguresAtRight(layout, texts, width) {
  const atRight = { xref: "paper", x: 1, xanchor: "left", showarrow: false, font: { color: GREY, size: 11 } };
  layout.margin.r = width;
  layout.savedMargin = { r: width };
  layout.annotations = texts.map((text, y) => ({ ...atRight, y, text }));
}

// Part 1: the rules that come nearest to beating the mean.

const GAIN_KEY = [{ text: "gain over the mean, with its 95% interval", color: BLUE, symbol: "circle" }, WINNER_KEY, MEAN_KEY];

function drawGains(chart, metric) {
  const rows = challengers[metric];
  const [gains, lows, highs] = ["gain", "gain_low", "gain_high"].map((key) => column(rows, key));
  const texts = rows.map((row) => `${signed(row.gain)} [${signed(row.gain_low)}, ${signed(row.gain_high)}]`);
  const tips = rows.map((row, at) => `${row.rule}\n${texts[at]}\nadjusted p = ${figure(row.p_adjusted)}`);
  const layout = rowsLayout(column(rows, "rule"), "Gain in SROCC", rangeOf([0, ...gains, ...lows, ...highs]), { mean: 0 });
  if (chart.clientWidth > 480) addFiguresAtRight(layout, texts, 150);
  const trace = dots(gains, { color: verdictColours(rows) }, { tips, error_x: bars(gains, lows, highs) });
  page.plot(chart, [trace], layout, { title: `Largest gains over the mean of ${metric}`, key: GAIN_KEY });
}

// Part 2: the rules in order.

const CEILING_LINE = { color: GREEN, dash: "solid", width: 1.5 };
const RANKING_KEY = [
  { text: "weighted by videos − 3, with its 95% interval over scenes", color: BLUE, symbol: "circle" },
  WINNER_KEY,
  { text: "equal weights", color: GREY, symbol: "diamond-open" },
  MEAN_KEY,
  ...(study.noise_ceiling ? [{ text: "noise ceiling", ...CEILING_LINE }] : []),
];

async function drawRanking(chart, metric) {
  const ceiling = fisherZ(study.noise_ceiling?.srcc_weighted);
  const keys = ["srcc_weighted", "srcc_equal", "srcc_low", "srcc_high"];
  const range = rangeOf([ceiling, ...keys.flatMap((key) => column(study.rules, key).map(fisherZ))]);
  const rows = ranked(metric);
  const [centres, equals, lows, highs] = keys.map((key) => column(rows, key).map(fisherZ));
  const tips = rows.map(
    (row) =>
      `${row.rule}\nweighted ${figure(row.srcc_weighted)} [${figure(row.srcc_low)}, ${figure(row.srcc_high)}]\n` +
      `equal ${figure(row.srcc_equal)}`,
  );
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

// Part 4: each rule in each scene.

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
        visible: !chosen.scene || chosen.scene === scene,
        tips: rules.map(({ rule, cells }) => `${scene}\n${rule}: ${figure(cells[index].srcc)}`),
      },
    );
  });
  const range = rangeOf(traces.flatMap((trace) => trace.x));
  const layout = rowsLayout(column(rules, "rule"), "SROCC", range, { rowHeight: scenes.length < 10 ? 28 : 36 });
  Object.assign(layout.xaxis, stretchedTicks(byId("scene-dots"), range));
  layout.yaxis.showgrid = false;
  const band = {
    type: "rect",
    xref: "paper",
    x0: 0,
    x1: 1,
    fillcolor: "var(--wash)",
    line: { width: 0 },
    layer: "below",
  };
  layout.shapes = [...rules.keys()]
    .filter((row) => row % 2 === 0)
    .map((row) => ({ ...band, y0: row - 0.5, y1: row + 0.5 }));
  const key = scenes.map((text, index) => ({ text, ...page.mark(index) })).filter((_, index) => traces[index].visible);
  page.plot(byId("scene-dots"), traces, layout, { title: `Rules on ${chosen.metric} in ${chosen.scene || "each scene"}`, key });
}

function addSceneLegend() {
  scenes.forEach((scene, index) => {
    const button = page.button(scene, () => choose({ scene: chosen.scene === scene ? "" : scene, video: "" }), { value: scene });
    button.prepend(page.swatch(page.mark(index)));
    byId("scene-legend").append(button);
  });
}

// A value for each scene and rule, and the range of their shades.
function sceneGrid() {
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
  const [clear, full] = showsGain ? [0, reach] : [Math.min(low, 0.99), 1];
  const labels = ofMean.map((cell) => `${cell.scene} (${cell.videos})`);
  return { names: column(rules, "rule"), labels, z, showsGain, clear, full };
}

const [BEHIND, AHEAD] = ["#e08a4c", "#4f9fd1"];

function fillSceneTable() {
  const { names, labels, z, showsGain, clear, full } = sceneGrid();
  const cell = (value) => {
    const depth = value === null ? 0 : Math.max(Math.min((value - clear) / (full - clear), 1), showsGain ? -1 : 0);
    const style = `background: color-mix(in srgb, ${depth < 0 ? BEHIND : AHEAD} ${60 * Math.abs(depth)}%, transparent)`;
    return page.element("td", { class: "number", style }, value?.toFixed(3) ?? "");
  };
  const headings = names.map((name) => page.element("th", { scope: "col", class: "number" }, page.element("span", {}, name)));
  const rows = scenes.map((scene, at) => linkedRow(labels[at], { scene, video: "" }, z[at].map(cell)));
  byId("scene-table").replaceChildren(
    page.element("thead", {}, page.element("tr", {}, page.element("th", { scope: "col" }, "Scene"), ...headings)),
    page.element("tbody", {}, ...rows),
  );
}

// The same table as a picture, for saving.
function sceneTableFigure() {
  const { names, labels, z, showsGain, clear, full } = sceneGrid();
  const shades = showsGain ? [BEHIND, "#ffffff", AHEAD] : ["#ffffff", AHEAD];
  const trace = {
    type: "heatmap",
    z,
    text: z.map((row) => row.map((value) => value?.toFixed(2) ?? "")),
    texttemplate: "%{text}",
    textfont: { size: 10, color: "var(--ink)" },
    colorscale: shades.map((shade, at) => [at / (shades.length - 1), shade]),
    zmin: showsGain ? -full : clear,
    zmax: full,
  };
  const layout = {
    height: 160 + 24 * scenes.length,
    xaxis: { showgrid: false, tickvals: [...names.keys()], ticktext: names, tickangle: -40 },
    yaxis: { showgrid: false, tickvals: [...labels.keys()], ticktext: labels.map(page.label), autorange: "reversed" },
  };
  const width = 140 + 40 * names.length + 7 * Math.max(...labels.map((label) => label.length));
  return { traces: [trace], layout, width, title: `${showsGain ? "Gain over the mean" : "SROCC"} by scene and rule, on ${chosen.metric}` };
}

// A table's row whose name leads to part 5.
function linkedRow(name, change, cells) {
  const link = page.button(name, () => chooseInVideos(change), { class: "link name" });
  return page.element("tr", {}, page.element("th", { scope: "row" }, link), ...cells);
}

// Part 5: each video against its MOS, and in one scene the frames of those that the rule misjudges.

const MOST_TRACES = 6;
const OUTLINE_STEPS = 65535;
const TRACE_KEY = [
  { text: "frames, with their lowest and highest where a point holds several", color: BLUE, dash: "solid" },
  { text: "pooled by the rule", color: ORANGE, dash: "solid" },
  MEAN_KEY,
];

function drawVideos() {
  const { metric, rule } = chosen;
  const { setting } = where(where(study.rules, "metric", metric), "rule", rule)[0];
  const info = where(study.metrics, "metric", metric)[0];
  byId("chosen-rule").textContent = rule;
  byId("video-note").textContent = [
    described[setting] && `Parameters: ${described[setting]}.`,
    info.pooled_as_mse && "Pooled as MSE, and shown in dB.",
    info.lower_is_better && "Lower is better, so the SROCC is given with its sign turned.",
    study.videos.some((video) => video.ci) && "Bars are 95% intervals of MOS.",
    `Choose ${chosen.scene ? "a dot" : "a scene or a dot"} to see the scores of the frames.`,
  ]
    .filter(Boolean)
    .join(" ");
  const videos = study.videos.map((video, at) => ({ ...video, at, value: study.values[metric][rule][at] }));
  const cells = where(where(study.scenes, "metric", metric), "rule", rule).filter((cell) => !chosen.scene || cell.scene === chosen.scene);
  const grid = byId("video-charts");
  page.clearPanels(grid);
  grid.classList.toggle("alone", Boolean(chosen.scene));
  const charts = cells.map(({ scene, srcc, videos: count }) => {
    const open = page.button(scene, () => chooseInVideos({ scene }), { class: "link" });
    const note = page.element("p", { class: "note" }, `SROCC ${figure(srcc)}, ${count} videos`);
    return page.addPanel(grid, chosen.scene ? scene : open, note, page.element("p", { class: "note key" }));
  });
  cells.forEach((cell, index) => drawScene(charts[index], cell, videos));
  byId("one-scene").hidden = !chosen.scene;
  page.clearPanels(byId("trace-charts"));
  if (chosen.scene) showMisjudged(where(videos, "scene", chosen.scene), info.lower_is_better);
}

function drawScene(chart, { scene, srcc }, videos) {
  const own = where(videos, "scene", scene);
  const [allShots, shots] = [videos, own].map((some) => distinct(column(some, "shot")));
  // A shot keeps its colour in every scene, while there are colours enough.
  const marks = shots.map((shot) => page.mark((allShots.length <= page.colours.length ? allShots : shots).indexOf(shot)));
  const traces = shots.map((shot, index) => {
    const points = where(own, "shot", shot);
    return dots(
      column(points, "value"),
      { ...marks[index], size: chosen.scene ? 9 : 6 },
      {
        y: column(points, "mos"),
        videos: column(points, "video"),
        error_y: { array: column(points, "ci"), color: "var(--edge)", thickness: 1, width: 0 },
        tips: points.map((point) => `${point.video}\n${brief(point.value)}, MOS ${point.mos.toFixed(2)}`),
      },
    );
  });
  const key = allShots.length > 1 ? shots.map((shot, index) => ({ text: shot || "no shot", ...marks[index] })) : [];
  page.showKey(chart.previousElementSibling, key);
  const layout = {
    height: chosen.scene ? 340 : 210,
    margin: { l: 44, r: 8, t: 8, b: 40 },
    xaxis: { title: { text: page.label(chosen.metric) }, automargin: false },
    yaxis: {
      title: { text: "MOS" },
      range: rangeOf(videos.flatMap((video) => [video.mos - video.ci, video.mos + video.ci])),
      automargin: false,
    },
  };
  const title = `MOS against ${chosen.rule} of ${chosen.metric} in ${scene}, SROCC ${figure(srcc)}`;
  page.plot(chart, traces, layout, { title, key, pick: (trace, at) => chooseInVideos({ scene, video: trace.videos[at] }) });
}

// The highest is 1, and ties share their places.
const ranksOf = (values) =>
  values.map((value) => values.filter((other) => other > value).length + (values.filter((other) => other === value).length + 1) / 2);

function showMisjudged(videos, lowerIsBetter) {
  const byViewers = ranksOf(column(videos, "mos"));
  const byRule = ranksOf(videos.map(({ value }) => (lowerIsBetter ? -value : value)));
  const rows = videos
    .map((video, at) => ({ ...video, byViewers: byViewers[at], byRule: byRule[at], error: byViewers[at] - byRule[at] }))
    .sort((a, b) => Math.abs(b.error) - Math.abs(a.error));
  byId("one-scene")
    .querySelector("tbody")
    .replaceChildren(
      ...rows.map((row) => {
        const texts = [row.mos.toFixed(2), brief(row.value), row.byViewers, row.byRule, String(row.error).replace("-", "−")];
        return linkedRow(row.video, { video: row.video }, texts.map((text) => page.element("td", { class: "number" }, text)));
      }),
    );
  const picked = where(rows, "video", chosen.video);
  const worst = rows[0].error ? "videos that this rule misjudges most" : "first videos: this rule ranks all as the viewers did";
  byId("traces").textContent = picked.length ? `The chosen video, and the ${worst}` : `The ${worst}`;
  const shown = distinct([...picked, ...rows]).slice(0, MOST_TRACES);
  const charts = shown.map((row) => {
    const note = `MOS ${row.mos.toFixed(2)}, rank ${row.byViewers} of ${rows.length}. Pooled ${brief(row.value)}, rank ${row.byRule}.`;
    return page.addPanel(byId("trace-charts"), row.video, page.element("p", { class: "note" }, note));
  });
  const range = rangeOf(shown.flatMap((row) => [row.value, ...outlines[chosen.metric][row.at].range]));
  shown.forEach((row, index) => drawTrace(charts[index], row, range));
}

function drawTrace(chart, video, range) {
  const { range: [least, most], frames, fps, steps } = outlines[chosen.metric][video.at];
  const bytes = Uint8Array.from(atob(steps), (character) => character.charCodeAt(0));
  const scores = Array.from(new Uint16Array(bytes.buffer), (step) => least + ((most - least) * step) / OUTLINE_STEPS);
  const count = scores.length / 2;
  const [lows, highs] = [scores.slice(0, count), scores.slice(count)];
  const x = lows.map((_, at) => Math.floor((at * frames) / count) / fps);
  const tips = x.map((time, at) => `${time.toFixed(2)} s: ${distinct([lows[at], highs[at]].map((score) => +score.toPrecision(4))).join(" to ")}`);
  const line = { x, mode: count > 1 ? "lines" : "markers", line: { color: BLUE, width: 1.2 } };
  const level = (y, style) => ({ x: [0, frames / fps], y: [y, y], mode: "lines", line: style });
  const traces = [
    { ...line, y: highs },
    { ...line, y: lows, tips, fill: "tonexty", fillcolor: "rgba(61,143,224,0.35)" },
    level(video.value, { color: ORANGE, width: 2 }),
    level(study.values[chosen.metric].mean[video.at], MEAN_LINE),
  ];
  const axes = { xaxis: { title: { text: "Seconds" } }, yaxis: { title: { text: page.label(chosen.metric) }, range } };
  const title = `${video.video}: ${chosen.rule} of ${chosen.metric} ${brief(video.value)}, MOS ${video.mos.toFixed(2)}`;
  page.plot(chart, traces, { height: 200, hovermode: "x", ...axes }, { title, key: TRACE_KEY });
}

// Draws the parts, and connects the controls to them.

const rulesOf = (metric) => column(where(study.rules, "metric", metric), "rule");
const BUTTON_GROUPS = { protocols: "protocol", shadings: "shading" };
const buttonsIn = (id) => [...(byId(id)?.children ?? [])];

function show(view, changed) {
  chosen = { ...view, rule: rulesOf(view.metric).includes(view.rule) ? view.rule : "mean" };
  for (const [name, values] of Object.entries({ metric: metrics, rule: rulesOf(chosen.metric), scene: ["", ...scenes] })) {
    byId(name).replaceChildren(...values.map((value) => new Option(value || "All scenes", value, false, value === chosen[name])));
  }
  for (const [id, name] of Object.entries({ ...BUTTON_GROUPS, "scene-legend": "scene" })) {
    for (const button of buttonsIn(id)) button.setAttribute("aria-pressed", button.value === chosen[name]);
  }
  for (const name of document.querySelectorAll(".chosen-metric")) name.textContent = chosen.metric;
  for (const table of document.querySelectorAll("[data-metric]")) table.hidden = table.dataset.metric !== chosen.metric;
  const twins = where(study.rules, "metric", chosen.metric)
    .filter((row) => row.identical_to)
    .map((row) => `${row.rule} and ${row.identical_to}`);
  byId("identical").textContent = twins.length ? `Identical on these data: ${twins.join("; ")}.` : "";
  if (changed("protocol")) drawTuning(tuningCharts, chosen.protocol);
  if (changed("metric", "scene")) drawSceneDots();
  if (changed("metric", "shading")) fillSceneTable();
  if (changed("metric", "rule", "scene", "video")) drawVideos();
}

function chooseInVideos(change) {
  choose(change);
  page.goTo(byId(change.video ? "traces" : "videos"));
}

const panels = (id, names) => names.map((metric) => page.addPanel(byId(id), metric));
const challenged = metrics.filter((metric) => challengers[metric].length);
panels("gain-charts", challenged).forEach((chart, index) => drawGains(chart, challenged[index]));
panels("ranking-charts", metrics).forEach((chart, index) => drawRanking(chart, metrics[index]));
const tuningCharts = byId("protocols") ? panels("tuning-charts", metrics) : [];
if (tuningCharts.length) page.showKey(byId("tuning-key"), TUNING_KEY);
if (challenged.length) page.showKey(byId("gain-key"), GAIN_KEY);
page.showKey(byId("ranking-key"), RANKING_KEY);
page.showKey(byId("trace-key"), TRACE_KEY);
addSceneLegend();
byId("scene-table").parentElement.after(page.saveButtons(sceneTableFigure));

const choose = page.view(
  {
    metric: metrics,
    rule: distinct(["mean", ...column(study.rules, "rule")]),
    scene: ["", ...scenes],
    video: ["", ...column(study.videos, "video")],
    protocol: column(buttonsIn("protocols"), "value"),
    shading: column(buttonsIn("shadings"), "value"),
  },
  show,
);
for (const name of ["metric", "rule"]) byId(name).addEventListener("change", (event) => choose({ [name]: event.target.value }));
byId("scene").addEventListener("change", (event) => choose({ scene: event.target.value, video: "" }));
for (const [id, name] of Object.entries(BUTTON_GROUPS)) {
  for (const button of buttonsIn(id)) button.addEventListener("click", () => choose({ [name]: button.value }));
}
