// The list of runs: filtering as one types, keeping it fresh, and picking two to compare.

import { all, askHTML, clickDone, on, one, report } from "./dom.js";

/** Milliseconds after the last key before a search, and between looks for new runs. */
const typingPause = 80;
const listPause = 2000;

let listing = new AbortController();
let typingTimer = 0;

/** The ticked runs, which stay so through a search. @type {string[]} */
let picked = [];

/** The list as the server last gave it. */
let lastList = "";

async function reloadList() {
  listing.abort();
  listing = new AbortController();
  const fresh = one("#results", await askHTML(`/parts/list${location.search}`, listing.signal));
  await clickDone();
  const old = one("#results");
  if (!fresh || !old || fresh.outerHTML === lastList) return;
  lastList = fresh.outerHTML;
  if ("empty" in old.dataset) {
    if (!("empty" in fresh.dataset)) location.reload();
    return;
  }
  const focused = /** @type {HTMLElement | null} */ (document.activeElement?.closest("tr") ?? null)?.dataset.run;
  old.replaceWith(fresh);
  showPicked();
  all("tr[data-run]").find((row) => row.dataset.run === focused)?.querySelector("a")?.focus({ preventScroll: true });
}

async function keepFresh() {
  for (;;) {
    const before = listing;
    await new Promise((resolve) => setTimeout(resolve, listPause));
    // It does not cut in on a search, or take away text that is being selected.
    if (!document.hidden && listing === before && !String(getSelection())) await reloadList().catch(() => {});
  }
}

/** @param {HTMLElement} form */
function applyFilters(form) {
  const fields = /** @type {[string, string][]} */ ([...new FormData(/** @type {HTMLFormElement} */ (form))]);
  const query = String(new URLSearchParams(fields.filter(([, value]) => value.trim())));
  // Back undoes a search as a whole, and not letter by letter.
  history[location.search ? "replaceState" : "pushState"](null, "", query ? `/?${query}` : "/");
  report(reloadList());
}

function showPicked() {
  for (const box of /** @type {HTMLInputElement[]} */ (all(".pick input"))) box.checked = picked.includes(box.value);
  one("#compare")?.toggleAttribute("disabled", picked.length !== 2);
}

/** @param {1 | -1} direction */
export function stepList(direction) {
  const links = all("tr[data-run] .what > a");
  const at = links.findIndex((link) => link.closest("tr")?.contains(document.activeElement));
  links[at < 0 ? 0 : at + direction]?.focus();
}

export function startList() {
  on("input", "#filters #search", (box) => {
    window.clearTimeout(typingTimer);
    typingTimer = window.setTimeout(() => applyFilters(box.closest("form") ?? box), typingPause);
  });
  on("change", "#filters :not(#search)", (field) => field.matches("[name]") && applyFilters(field.closest("form") ?? field));
  on("submit", "#filters", (form, event) => {
    event.preventDefault();
    applyFilters(form);
  });
  on("change", ".pick input", (box) => {
    const { value, checked } = /** @type {HTMLInputElement} */ (box);
    picked = [...picked.filter((id) => id !== value), ...(checked ? [value] : [])].slice(-2);
    showPicked();
  });
  on("click", "#compare", () => location.assign(`/compare?${new URLSearchParams(picked.map((id) => ["run", id]))}`));
  addEventListener("popstate", () => location.reload());
  addEventListener("pageshow", showPicked);
  addEventListener("focus", () => reloadList().catch(() => {})); // nobody asked, so nobody is told
  lastList = one("#results")?.outerHTML ?? "";
  report(keepFresh());
}
