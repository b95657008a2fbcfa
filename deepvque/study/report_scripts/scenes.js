"use strict";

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
        scene,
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
  const pick = ({ scene }, row) => chooseInVideos({ scene, rule: rules[row].rule, video: "" });
  page.plot(byId("scene-dots"), traces, layout, { title: `Rules on ${chosen.metric} in ${chosen.scene || "each scene"}`, key, pick });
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
