// The keyboard shortcuts.

import { neighbour, selected } from "./cards.js";
import { all, on, one, report, toast } from "./dom.js";
import { choose, visit } from "./inspector.js";
import { stepList } from "./list.js";
import { nextTrouble } from "./overview.js";
import { loadPart } from "./parts.js";

/** Keys are handled in order, so that a quick "jjf" forks the event that it came to. @type {Promise<unknown>} */
let lastKey = Promise.resolve();

/** @type {Promise<unknown>} */
let lastChoice = Promise.resolve();

/**
 * @param {1 | -1} direction
 * @param {boolean} repeat
 * @param {boolean} [differing]
 */
async function stepEvents(direction, repeat, differing) {
  lastChoice = choose(await neighbour(direction, differing), repeat);
  report(lastChoice);
}

async function toDivergence() {
  if (!one(".paired")) return toast("A divergence takes two runs: open a fork, or choose Compare.");
  const first = one("#events > .chunk");
  const differing = one(".chunk[data-differs]");
  for (const chunk of [first, differing]) if (chunk?.dataset.part && !one("#divergence")) await loadPart(chunk);
  const row = one("#divergence + .row");
  if (!row) return toast("No event differs.");
  one("#divergence")?.scrollIntoView({ block: "start" });
  await choose(one('.card[data-side="fork"]', row) ?? one(".card", row));
}

/** @param {string} selector a link of the inspector, which may still be on its way */
async function pressInInspector(selector) {
  await lastChoice.catch(() => {});
  one(selector)?.click();
}

/** @param {string} side */
function toSide(side) {
  const twin = one(`.row:has([aria-current]) .card[data-side="${side}"]`);
  return selected().side !== side && choose(twin);
}

/** @param {1 | -1} direction */
async function stepTabs(direction) {
  await lastChoice.catch(() => {});
  const tabs = all(".tabs a:not(.fork)");
  const next = tabs.at((tabs.findIndex((tab) => tab.hasAttribute("aria-current")) + direction) % tabs.length);
  if (next instanceof HTMLAnchorElement) await visit(new URL(next.href));
}

function showHelp() {
  /** @type {HTMLDialogElement} */ (one("#help")).showModal();
}

function focusSearch() {
  /** @type {HTMLInputElement | null} */ (one("#search"))?.select();
  one("#search")?.focus();
}

/**
 * @param {KeyboardEvent} event
 * @returns {(() => unknown) | undefined}
 */
function actionOf({ key, repeat }) {
  /** @type {Record<string, () => unknown>} */
  const actions = one("#stage") ? {
    j: () => stepEvents(1, repeat),
    k: () => stepEvents(-1, repeat),
    n: () => stepEvents(1, repeat, true),
    p: () => stepEvents(-1, repeat, true),
    h: () => toSide("base"),
    l: () => toSide("fork"),
    d: toDivergence,
    e: nextTrouble,
    f: () => pressInInspector("#open-fork"),
    "[": () => stepTabs(-1),
    "]": () => stepTabs(1),
    Escape: () => (one(".menu[open]") ? one(".menu[open]")?.removeAttribute("open") : one(".chosen .close")?.checkVisibility() && one(".close")?.click()),
  } : { j: () => stepList(1), k: () => stepList(-1) };
  if (document.activeElement?.matches(".card, tr a")) Object.assign(actions, { ArrowDown: actions.j, ArrowUp: actions.k });
  return Object.assign(actions, { "/": focusSearch, "?": showHelp })[key];
}

export function startKeys() {
  on("click", "#show-help", showHelp);
  document.addEventListener("keydown", (event) => {
    const box = /** @type {HTMLInputElement | null} */ (document.activeElement?.closest("textarea, select, input:not([type=checkbox], [type=radio])") ?? null);
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) return document.activeElement?.closest("form")?.requestSubmit();
    if (box && event.key === "Escape") {
      event.preventDefault(); // which would empty a search box, and leave its results
      return box.blur();
    }
    // AltGr, with which some keyboards type brackets, shows as Ctrl with Alt.
    const modified = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
    const action = !box && !modified && !one("dialog[open]") && actionOf(event);
    if (!action) return;
    event.preventDefault();
    if (action === focusSearch) return focusSearch(); // at once, or the next letters would be shortcuts
    lastKey = lastKey.catch(() => {}).then(action);
    report(lastKey);
  });
}
