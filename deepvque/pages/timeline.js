"use strict";

// One result's score over time, with its scenes, freezes and stalls: the makings of a chart that a page may add to.
page.timeline = ({ name, trace, scenes, interruptions }) => {
  const [blue, , green, pink, amber] = page.colours;
  const MOST_MARKED_CUTS = 60; // more lines would hide the scores
  const tall = { yref: "paper", y0: 0, y1: 1, layer: "below" };
  const frames = {
    x: trace.time,
    y: trace.score,
    frames: trace.frame,
    tips: trace.score.map((score, at) => `${score.toFixed(1)} at ${trace.timecode[at]}\nframe ${trace.frame[at]}, ${trace.time[at].toFixed(2)} s`),
    mode: "lines",
    line: { color: blue, width: 1.5 },
  };
  const traces = [frames];
  const key = [{ text: "frames", color: blue, dash: "solid" }];
  const shapes = [];
  if (scenes.length > 1) {
    const x = scenes.flatMap((scene, at) => [scene.start_time, scenes[at + 1]?.start_time ?? scene.end_time, null]);
    traces.unshift({ x, y: scenes.flatMap(({ score }) => [score, score, null]), mode: "lines", line: { color: green, width: 2 } });
    key.push({ text: "scenes", color: green, dash: "solid" });
    for (const { start_time: cut } of scenes.length > MOST_MARKED_CUTS ? [] : scenes.slice(1)) {
      shapes.push({ ...tall, type: "line", x0: cut, x1: cut, line: { color: "var(--edge)", width: 1 } });
    }
  }
  for (const [kind, color] of Object.entries({ freeze: pink, stall: amber })) {
    const own = interruptions.filter((one) => one.kind === kind);
    if (own.length) key.push({ text: kind, color, symbol: "square" });
    for (const { time, seconds } of own) {
      // The reference's clock stands still in a stall.
      const x1 = kind === "freeze" ? time + seconds : time;
      shapes.push({ ...tall, type: "rect", x0: time, x1, fillcolor: color, line: { color, width: 4 }, opacity: kind === "freeze" ? 0.3 : 0.8 });
    }
  }
  const xaxis = { title: { text: "Seconds in the reference" }, showgrid: false };
  const layout = { height: 240, hoverdistance: -1, shapes, xaxis, yaxis: { title: { text: "Score" } } };
  page.showKey(byId("key"), key);
  return { traces, layout, key, title: `Score of ${name} over time` };
};
