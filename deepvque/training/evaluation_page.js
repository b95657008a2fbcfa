"use strict";

const { scale, metrics, curves, rows } = page.data;
const videos = rows.map(([file, distortion, human, scores]) => ({ file, distortion, human, scores }));
const distortions = [...new Set(videos.map((video) => video.distortion))].sort();

function dots(column, distortion, index) {
  const chosen = videos.filter((video) => video.distortion === distortion);
  return {
    name: page.label(distortion || "unlabelled"),
    mode: "markers",
    x: chosen.map((video) => video.scores[column]),
    y: chosen.map((video) => video.human),
    text: chosen.map((video) => page.label(video.file)),
    hovertemplate: "%{text}<br>%{x:.4~g}, rated %{y:.4~g}<extra></extra>",
    marker: { size: 6, opacity: 0.7, symbol: page.mark(index).symbol },
  };
}

const charts = metrics.map((metric) => {
  const chart = page.element("div");
  byId("scatter").append(page.element("section", {}, page.element("h3", {}, metric), chart));
  return chart;
});

charts.forEach((chart, column) => {
  const traces = distortions.map((distortion, index) => dots(column, distortion, index));
  if (curves[column]) {
    traces.push({ ...curves[column], mode: "lines", line: { color: "#333" }, showlegend: false, hoverinfo: "skip" });
  }
  page.plot(chart, traces, {
    xaxis: { title: { text: page.label(metrics[column]) } },
    yaxis: { title: { text: scale } },
    showlegend: distortions.length > 1,
    legend: { orientation: "h", y: 1, yanchor: "bottom" },
  });
});
