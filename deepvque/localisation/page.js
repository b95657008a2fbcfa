"use strict";

const { timeline, moments, pictures } = page.data; // moments come before regions, and each kind has its worst first
const [chart, stage, viewport, wipe] = ["chart", "stage", "viewport", "wipe"].map(byId);
const momentButtons = [...document.querySelectorAll("#moments button")];
const zoomButtons = [...document.querySelectorAll("#zoom button")];
const zooms = zoomButtons.map((button) => Number(button.value)); // 0 fits it all
const state = { moment: 0, zoom: 0, map: true };

const MARK_ROOM = 28; // in pixels, as is the reach of a click
const CLICK_REACH = 12;
// A pixel of the video is one of the screen's. A phone's are too fine to see, so there it is a whole number of them.
const PIXEL = (page.isTouched ? Math.ceil(devicePixelRatio) : 1) / devicePixelRatio;
const { sceneOf, interruptionAt } = page.timeline(timeline);

function drawChart() {
  const { traces, layout, key, title } = page.timeline(timeline);
  const chosen = moments[state.moment];
  // Where marks would cover each other, the chosen one is drawn, or else the earlier in the list, and a faint one last.
  const room = ((timeline.trace.time.at(-1) - timeline.trace.time[0]) * MARK_ROOM) / chart.clientWidth;
  const marked = [];
  for (const moment of moments.toSorted((a, b) => (b === chosen) - (a === chosen) || a.is_faint - b.is_faint)) {
    if (marked.every((other) => Math.abs(other.time - moment.time) > room)) marked.push(moment);
  }
  page.showKey(byId("key"), chosen ? [...key, { text: "pictures below: click to see one", color: "var(--muted)", symbol: "circle" }] : key);
  for (const moment of moments.filter((one) => marked.includes(one))) {
    const colours = moment === chosen ? [page.colours[1]] : moment.is_faint ? ["var(--line)", "var(--muted)"] : [];
    const name = `${moment.mark}. ${moment.title}`;
    const tips = [`${name}\n${moment.score.toFixed(1)} at ${moment.timecode}`];
    traces.push({ ...page.badge(moment.time, moment.score, moment.mark, ...colours), tips, frames: [moment.frame], moment: moments.indexOf(moment) });
    key.push({ text: `${name}, ${moment.timecode}` });
  }
  page.plot(chart, traces, layout, { title, key, keepsZoom: true, pick: chosen && chooseOnChart });
}

// In this scene: the worst moment within reach, or else the strongest region that lasts through this frame, or the nearest.
function momentAt(frame, time) {
  const scene = sceneOf(frame);
  const [first, last] = chart.layout.xaxis.range;
  const reach = ((last - first) * CLICK_REACH) / chart.clientWidth;
  const own = moments.filter((moment) => scene.first_frame <= moment.frame && moment.frame <= scene.last_frame);
  const gap = (moment) => Math.abs(moment.time - time);
  return (
    own.find((moment) => gap(moment) <= reach) ??
    own.find(({ frames }) => frames[0] <= frame && frame <= frames[1]) ??
    own.sort((a, b) => gap(a) - gap(b))[0]
  );
}

function chooseOnChart(trace, at) {
  const [frame, time] = [trace.frames[at], trace.x[at]];
  const moment = moments[trace.moment] ?? momentAt(frame, time);
  if (moment) show({ moment: moments.indexOf(moment) });
  const { top, height } = viewport.getBoundingClientRect();
  if (top + height / 2 > innerHeight) chart.scrollIntoView(); // or the click would seem to do nothing
  const isHeld = moment && interruptionAt(frame, time) && interruptionAt(frame, time) === interruptionAt(moment.frame, moment.time);
  if (moment?.frame !== frame && !isHeld) {
    const shown = moments[state.moment];
    const gap = `${Math.abs(shown.time - time).toFixed(2)} s ${shown.time < time ? "earlier" : "later"}`;
    const instead = moment ? `Below is frame ${shown.frame} of that scene, ${gap}.` : `Below is still frame ${shown.frame}.`;
    byId("notice").textContent = `This page has no pictures of frame ${frame} (${time.toFixed(2)} s). ${instead}`;
  }
}

function show(change) {
  Object.assign(state, change);
  const moment = moments[state.moment];
  const view = pictures[moment.pictures][state.zoom ? "detail" : "whole"];
  const [width, height] = view.size;
  for (const name of ["reference", "distorted", "map"]) byId(name).src = view[name];
  ["left", "top", "width", "height"].forEach((side, at) => (byId("box").style[side] = `${100 * view.box[at]}%`));
  byId("map").hidden = byId("opacity").disabled = !state.map;
  byId("box").hidden = !state.map || moment.is_faint;
  stage.classList.toggle("mapped", state.map && !moment.is_faint);
  stage.classList.toggle("zoomed", state.zoom > 0);
  stage.style.aspectRatio = `${width} / ${height}`;
  stage.style.width = state.zoom ? `${width * state.zoom * PIXEL}px` : `min(100%, ${(80 * width) / height}vh)`;
  momentButtons.forEach((button, index) => button.setAttribute("aria-pressed", index === state.moment));
  zoomButtons.forEach((button, index) => button.setAttribute("aria-pressed", zooms[index] === state.zoom));
  byId("toggle").setAttribute("aria-pressed", state.map);
  const shown = state.zoom ? `${width}x${height} pixels from x ${view.origin[0]}, y ${view.origin[1]}, lossless` : "a compressed preview: zoom in to judge it";
  const when = chart ? `Frame ${moment.frame}, at ${moment.timecode}, is worst` : "It is worst";
  const held = interruptionAt(moment.frame, moment.time);
  const missed = held ? ` For the picture that this ${held.kind} holds, the map shows the motion that is missed.` : "";
  byId("caption").textContent = `${when} at x ${moment.x}, y ${moment.y}. This is ${shown}.${missed}`;
  if ("zoom" in change || "moment" in change) {
    const [across, down] = state.zoom ? [(moment.x - view.origin[0]) / width, (moment.y - view.origin[1]) / height] : [0, 0.5];
    viewport.scrollTo(across * stage.offsetWidth - viewport.clientWidth / 2, down * stage.offsetHeight - viewport.clientHeight / 2);
    // The divider starts at the damage, and its grip just beside that.
    stage.style.setProperty("--grip", `calc(${100 * down}% + ${down > 0.5 ? -64 : 64}px)`);
    wipeTo(100 * across);
  }
  if ("moment" in change) {
    byId("notice").textContent = "";
    byId("map").style.opacity = byId("opacity").value = moment.opacity;
    byId("moments").scrollTo({ left: momentButtons[state.moment].offsetLeft - 24 });
    if (chart) drawChart();
  }
}

function wipeTo(percent) {
  wipe.value = percent;
  stage.style.setProperty("--wipe", `${wipe.value}%`);
  placeTags();
}

// Each tag stays within what is visible of its side.
function placeTags() {
  const [frame, picture] = [viewport, stage].map((element) => element.getBoundingClientRect());
  const [left, right] = [Math.max(frame.left, picture.left), Math.min(frame.left + viewport.clientWidth, picture.right)];
  const divider = Math.min(Math.max(picture.left + (picture.width * wipe.value) / 100, left), right);
  const sides = { "reference-tag": [divider - left, { left: `${left - frame.left}px` }], "distorted-tag": [right - divider, { right: `${frame.right - right}px` }] };
  for (const [id, [room, place]] of Object.entries(sides)) {
    const tag = byId(id);
    tag.hidden = false;
    tag.hidden = room < Math.min(tag.offsetWidth, (right - left) / 2);
    Object.assign(tag.style, place);
  }
}

// Close up, the point is to compare the pixels, so the map gives way to the wipe.
function zoomTo(zoom) {
  const crossing = !zoom !== !state.zoom;
  show(crossing ? { zoom, map: !zoom } : { zoom });
}

function wipeByPointer(event) {
  const { left, width } = stage.getBoundingClientRect();
  const isWiping = event.pointerType === "mouse" || event.target === byId("divider");
  if (isWiping && event.buttons === 1) wipeTo((100 * (event.clientX - left)) / width);
}

function pressKey(event) {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  const key = event.key.toLowerCase();
  const moment = moments.findIndex(({ mark }) => mark.toLowerCase() === key);
  if (moment >= 0) show({ moment });
  else if (key === "m") show({ map: !state.map });
  else if (key === "z") zoomTo(zooms[(zooms.indexOf(state.zoom) + 1) % zooms.length]);
  else if (key === "w") wipeTo(wipe.value < 100 ? 100 : 0);
}

if (moments.length) {
  momentButtons.forEach((button, moment) => button.addEventListener("click", () => show({ moment })));
  zoomButtons.forEach((button, index) => button.addEventListener("click", () => zoomTo(zooms[index])));
  byId("toggle").addEventListener("click", () => show({ map: !state.map }));
  wipe.addEventListener("input", () => wipeTo(wipe.value));
  for (const type of ["pointerdown", "pointermove"]) stage.addEventListener(type, wipeByPointer);
  document.addEventListener("keydown", pressKey);
  byId("opacity").addEventListener("input", (event) => (byId("map").style.opacity = event.target.value));
  viewport.addEventListener("scroll", placeTags);
  addEventListener("resize", placeTags);
  show({ moment: 0 });
} else if (chart) {
  drawChart();
}
