"use strict";
// Text reaches the page through text nodes only, so nothing in a report is ever read as markup.

const SVG_TAGS = new Set(["svg", "rect", "line", "path", "text", "circle", "title"]);

/** `element("div.card.wide", {onclick}, ...children)`. Children that are null or false are left out. */
function element(description, ...children) {
  const [tag, ...classes] = description.split(".");
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  node.classList.add(...classes.filter(Boolean));
  for (const child of children.flat(Infinity)) {
    if (child === null || child === undefined || child === false) continue;
    if (child instanceof Node || typeof child !== "object") {
      node.append(child);
      continue;
    }
    for (const [name, value] of Object.entries(child)) {
      if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
      else node.setAttribute(name, value);
    }
  }
  return node;
}

const prose = (text) => text.split(/`([^`]*)`/).map((part, index) => (index % 2 ? element("code", part) : part));
const badge = (tone, text) => element(`span.badge.${tone}`, text);
const card = (heading, ...children) => element("div.card", heading && element("h2", heading), children);
const tile = (tone, value, label) =>
  element(`div.card.${tone}`, element("b", value.toLocaleString("en")), element("span.faint", label));

function table(headings, rows) {
  const row = (tag, cells) => element("tr", cells.map((cell) => element(tag, cell)));
  return element("table.list", row("th", headings), rows.map((cells) => row("td", cells)));
}

/** A search box and a switch for each kind. `filter` holds their state, and outlives them. */
function filterControls(filter, kinds, placeholder, onChange) {
  const search = element("input", {
    type: "search", placeholder, "aria-label": placeholder, value: filter.text,
    oninput: () => { filter.text = search.value; onChange(); },
  });
  const switches = kinds.map(([kind, label, tone]) => {
    const button = element(`button.badge.${tone}`, label, {
      "aria-pressed": !filter.hidden.has(kind),
      onclick: () => {
        if (!filter.hidden.delete(kind)) filter.hidden.add(kind);
        button.setAttribute("aria-pressed", !filter.hidden.has(kind));
        onChange();
      },
    });
    return button;
  });
  return [search, element("div.filters", switches)];
}

const newFilter = () => ({ text: "", hidden: new Set() });
const mentions = (filter, text) => text.toLowerCase().includes(filter.text.toLowerCase());

function markCurrent(container, current) {
  for (const button of container.querySelectorAll("[aria-current]")) button.removeAttribute("aria-current");
  current?.setAttribute("aria-current", true);
}
