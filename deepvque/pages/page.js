"use strict";

// What every page's own script builds on. charts.js adds the charts.
const byId = (id) => document.getElementById(id);
const page = {
  data: JSON.parse(byId("page-data").textContent),

  isTouched: matchMedia("(pointer: coarse)").matches,

  // A name in the pieces between which a line may break.
  piecesOf: (name) => String(name).match(/[^\s_/-]*[\s_/-]+|.+/gsu) ?? [],
  breakable: (name) => page.piecesOf(name).flatMap((piece) => [piece, page.element("wbr")]),

  // A new element. Children that are strings stay text.
  element(tag, attributes = {}, ...children) {
    const element = document.createElement(tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    element.append(...children);
    return element;
  },

  button(text, act, attributes = {}) {
    const button = page.element("button", { type: "button", ...attributes }, ...page.breakable(text));
    button.addEventListener("click", act);
    return button;
  },

  // Keeps the reader's choices in the address, so that Back, a reload and a link all restore them. `choices` has each
  // one's allowed values, the default first. `show` gets the view, and a test of whether any named choice has changed.
  // Returns the function that changes the view.
  view(choices, show) {
    let shown = {};
    const follow = () => {
      const written = new URLSearchParams(location.hash.slice(1));
      const before = shown;
      shown = {};
      for (const [name, allowed] of Object.entries(choices)) {
        shown[name] = allowed.includes(written.get(name)) ? written.get(name) : allowed[0];
      }
      show(shown, (...names) => names.some((name) => shown[name] !== before[name]));
    };
    addEventListener("popstate", follow);
    follow();
    return (change) => {
      if (Object.entries(change).every(([name, value]) => shown[name] === value)) return;
      const unusual = Object.entries({ ...shown, ...change }).filter(([name, value]) => value !== choices[name][0]);
      history.pushState(null, "", `#${new URLSearchParams(unusual)}`);
      follow();
    };
  },

  // A select shows `chosen` among its options, each a value or [value, text].
  fillSelect(select, options, chosen) {
    const pairs = options.map((option) => (Array.isArray(option) ? option : [option, option]));
    select.replaceChildren(...pairs.map(([value, text]) => new Option(text, value, false, value === chosen)));
  },

  goTo(element) {
    if (element.tabIndex < 0) element.tabIndex = -1;
    element.focus({ preventScroll: true });
    element.scrollIntoView();
  },
};

for (const name of document.querySelectorAll(".name")) name.replaceChildren(...page.breakable(name.textContent));

// A link within the page must leave the view in the address.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    page.goTo(byId(link.hash.slice(1)));
  });
}
