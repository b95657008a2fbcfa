"use strict";

if (byId("chart")) {
  const { traces, layout, key, title } = page.timeline(page.data);
  page.showKey(byId("key"), key);
  page.plot(byId("chart"), traces, { ...layout, height: 340 }, { title, key });
  // The other metrics have scales of their own.
  for (const [metric, { time, frame, score }] of Object.entries(page.data.metrics)) {
    const tips = score.map((value, at) => `${value?.toPrecision(5)} at frame ${frame[at]}, ${time[at].toFixed(2)} s`);
    const line = { x: time, y: score, tips, mode: "lines", line: { color: page.colours[0], width: 1.5 } };
    const own = { ...layout, yaxis: { title: { text: metric } } };
    const about = { title: `${metric} of ${page.data.name} over time`, key: key.filter(({ text }) => text !== "scenes") };
    page.plot(page.addPanel(byId("metrics"), metric), [line], own, about);
  }
}
