// Part 4: each video against its MOS.
"use strict";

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
