// The theme, tables that fit, and what the other scripts share. They are joined into one.
"use strict";

const byId = (id) => document.getElementById(id);

// Foreign text enters the page only as text nodes.
function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.flat().filter(Boolean));
  return made;
}

const whole = (number) => number.toLocaleString("en");
const count = (number, noun) => `${whole(number)} ${noun}${number === 1 ? "" : "s"}`;
const plain = (pieces) => (pieces ?? []).map((p) => (typeof p === "number" ? "\n" : p)).join("");
// A score short of 1 must not round up to it.
const decimal = (score) => String(+(score < 1 ? Math.min(score, 0.99) : score).toFixed(2));

// A browser may refuse storage to a local file. The theme then lasts until a reload.
function storedTheme(theme) {
  try {
    if (theme) localStorage.setItem("rageval-theme", theme);
    return localStorage.getItem("rageval-theme");
  } catch {
    return theme;
  }
}

function switchTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  root.dataset.theme = storedTheme((root.dataset.theme ?? system) === "dark" ? "light" : "dark");
}

// The keyboard goes on from where the eye is.
function moveTo(target) {
  if (!target.hasAttribute("tabindex")) target.tabIndex = -1;
  target.focus({ preventScroll: true });
  target.scrollIntoView();
}

// A clipped 11 reads as 1, so a table that is too wide puts each row on several lines.
function fitTables() {
  for (const box of document.querySelectorAll(".fit")) {
    box.classList.remove("stacked");
    box.classList.toggle("stacked", box.scrollWidth > box.clientWidth);
  }
}

if (storedTheme()) document.documentElement.dataset.theme = storedTheme();
byId("theme").hidden = false;
byId("theme").addEventListener("click", switchTheme);
for (const event of ["resize", "toggle"]) addEventListener(event, fitTables, true);
fitTables();
