"use strict";

// What every page's own script builds on.
const byId = (id) => document.getElementById(id);
const page = {
  data: JSON.parse(byId("page-data").textContent),

  // Okabe and Ito's colours, which colour-blind readers can tell apart, without their faint yellow.
  colours: ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#333333"],

  // The look of one series among many: the colours, and then the colours again with the next shape.
  mark(index) {
    const shapes = [["circle", "●"], ["square", "■"], ["triangle-up", "▲"], ["diamond", "◆"]];
    const [symbol, glyph] = shapes[Math.floor(index / page.colours.length) % shapes.length];
    return { color: page.colours[index % page.colours.length], symbol, glyph };
  },

  // Every user's name that goes to Plotly goes through this: it reads tags, entities and %{fields} in its labels.
  label: (text) => String(text).replace(/[&<>%$]/g, (character) => `&#${character.charCodeAt(0)};`),

  // A new element. Children that are strings stay text.
  element(tag, attributes = {}, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  },

  // Draws or redraws a chart in the shared look, and resolves to its element.
  plot(element, traces, layout = {}, config = {}) {
    const style = getComputedStyle(document.body);
    const line = style.getPropertyValue("--line");
    const axis = { automargin: true, gridcolor: line, linecolor: line, zeroline: false, title: { standoff: 8 } };
    const look = {
      font: { family: style.fontFamily, size: 12, color: style.color },
      colorway: page.colours,
      margin: { l: 10, r: 10, t: 28, b: 10 },
      hovermode: "closest",
      hoverlabel: { namelength: -1 },
      xaxis: axis,
      yaxis: axis,
      // On a touch screen, a drag must scroll the page.
      dragmode: matchMedia("(pointer: coarse)").matches ? false : "zoom",
    };
    return Plotly.react(
      element,
      traces,
      { template: { layout: look }, height: 360, ...layout },
      { responsive: true, displaylogo: false, modeBarButtons: [["resetScale2d", "toImage"]], ...config },
    );
  },
};
