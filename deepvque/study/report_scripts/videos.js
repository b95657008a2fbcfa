"use strict";

// Part 5: each video against its MOS, and in one scene the frames of those that the rule misjudges.

const MOST_TRACES = 6;
const OUTLINE_STEPS = 65535;

const traceKey = () => [
  { text: "frames, as a band from lowest to highest where they are many", color: BLUE, dash: "solid" },
  { text: `pooled by ${chosen.rule}`, color: ORANGE, dash: "solid" },
  ...(chosen.rule === "mean" ? [] : [MEAN_KEY]),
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
  byId("one-scene").hidden = !chosen.scene;
  page.clearPanels(byId("trace-charts"));
  const traced = chosen.scene ? showMisjudged(where(videos, "scene", chosen.scene), info.lower_is_better) : [];
  cells.forEach((cell, index) => drawScene(charts[index], cell, videos, traced));
}

// The dots of the `traced` videos have the numbers of their charts.
function drawScene(chart, { scene, srcc }, videos, traced) {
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
  traces.push(...traced.map(({ value, mos }, at) => page.badge(value, mos, `${at + 1}`)).reverse());
  key.push(...traced.map((row, at) => ({ text: `${at + 1}. ${row.video}: rank ${row.byRule}, and ${row.byViewers} by viewers` })));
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

// Returns the videos whose frames it draws.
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
        const texts = [row.mos.toFixed(2), brief(row.value), row.byViewers, row.byRule, `${row.error > 0 ? "+" : ""}${row.error}`.replace("-", "−")];
        return linkedRow(row.video, { video: row.video }, texts.map((text) => page.element("td", { class: "number" }, text)));
      }),
    );
  const picked = where(rows, "video", chosen.video);
  const worst = rows[0].error ? "videos that this rule misjudges most" : "first videos: this rule ranks all as the viewers did";
  byId("traces").textContent = picked.length ? `The chosen video, and the ${worst}` : `The ${worst}`;
  const shown = distinct([...picked, ...rows]).slice(0, MOST_TRACES);
  page.showKey(byId("trace-key"), traceKey());
  const charts = shown.map((row, at) => {
    const note = `MOS ${row.mos.toFixed(2)}, rank ${row.byViewers} of ${rows.length}. Pooled ${brief(row.value)}, rank ${row.byRule}.`;
    return page.addPanel(byId("trace-charts"), `${at + 1}. ${row.video}`, page.element("p", { class: "note" }, note));
  });
  const range = rangeOf(shown.flatMap((row) => [row.value, ...outlines[chosen.metric][row.at].range]));
  shown.forEach((row, index) => drawTrace(charts[index], row, range));
  return shown;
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
  ];
  if (chosen.rule !== "mean") traces.push(level(study.values[chosen.metric].mean[video.at], MEAN_LINE));
  const axes = { xaxis: { title: { text: "Seconds" } }, yaxis: { title: { text: page.label(chosen.metric) }, range } };
  const title = `${video.video}: ${chosen.rule} of ${chosen.metric} ${brief(video.value)}, MOS ${video.mos.toFixed(2)}`;
  page.plot(chart, traces, { height: 200, hovermode: "x", ...axes }, { title, key: traceKey() });
}
