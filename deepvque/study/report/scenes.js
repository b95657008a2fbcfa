// Part 3: each rule in each scene.
"use strict";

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
