"use strict";

// One result's score over time, with its scenes, freezes and stalls: the makings of a chart that a page may add to.
page.timeline = ({ name, trace, scenes, interruptions }) => {
  const [blue, , green, pink, amber] = page.colours;
  const MOST_MARKED_CUTS = 60; // more lines would hide the scores
  const TIME_ROUNDING = 0.001;
  const sceneOf = (frame) => scenes.findLast((scene) => scene.first_frame <= frame);
  // The reference's clock stands still in a stall.
  const endOf = ({ kind, time, seconds }) => (kind === "freeze" ? time + seconds : time);
  const interruptionAt = (frame, time) =>
    interruptions.find((one) => one.frame === frame || (one.frame < frame && time < endOf(one) - TIME_ROUNDING));
  const tall = { yref: "paper", y0: 0, y1: 1, layer: "below" };
  const tipOf = (score, at) => {
    const [frame, time] = [trace.frame[at], trace.time[at]];
    const lines = [`${score.toFixed(1)} at ${trace.timecode[at]}`, `frame ${frame}, ${time.toFixed(2)} s`];
    if (scenes.length > 1) lines.push(`its scene scores ${sceneOf(frame).score.toFixed(1)}`);
    const held = interruptionAt(frame, time);
    if (held) lines.push(`a ${held.kind} of ${held.seconds.toFixed(2)} s`);
    return lines.join("\n");
  };
  const frames = {
    x: trace.time,
    y: trace.score,
    frames: trace.frame,
    tips: trace.score.map(tipOf),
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
    const look = { fillcolor: color, line: { color, width: 4 }, opacity: kind === "freeze" ? 0.3 : 0.8 };
    shapes.push(...own.map((one) => ({ ...tall, ...look, type: "rect", x0: one.time, x1: endOf(one) })));
  }
  const xaxis = { title: { text: "Seconds in the reference" }, showgrid: false };
  const layout = { height: 240, hoverdistance: -1, shapes, xaxis, yaxis: { title: { text: "Score" } } };
  return { traces, layout, key, title: `Score of ${name} over time`, sceneOf, interruptionAt };
};
