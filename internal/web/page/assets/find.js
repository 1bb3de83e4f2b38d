// Finds text in the runs on the page.

import { selected } from "./cards.js";
import { all, ask, isOffline, on, one } from "./dom.js";
import { jump } from "./inspector.js";

/** @typedef {import("./cards.js").Spot} Spot */

/** @type {{text: string, spots: Spot[]} | undefined} */
let lastFind;

/**
 * @param {string} text
 * @returns {Promise<Spot[]>} the events that hold it; of a shared start, only the right side's
 */
async function findSpots(text) {
  const shared = Number(all("#shared .chunk").at(-1)?.dataset.base ?? 0);
  const sides = all(".head[data-api]").map((head) => ({ side: head.dataset.side ?? "", api: head.dataset.api }));
  const found = await Promise.all((sides.length ? sides : [{ side: "", api: one("#overview")?.dataset.api }]).map(async ({ side, api }) => {
    /** @type {number[]} */
    const numbers = isOffline() ? findStored(side, text) : (await (await ask(`${api}/find?${new URLSearchParams({ q: text })}`)).json()).events;
    return numbers.filter((number) => side !== "base" || number > shared).map((number) => ({ side, number }));
  }));
  return found.flat().sort((a, b) => a.number - b.number);
}

/**
 * @param {string} side
 * @param {string} text
 * @returns {number[]} the events whose first tab holds it, in an offline file
 */
function findStored(side, text) {
  const templates = /** @type {HTMLTemplateElement[]} */ (all(`template[data-side="${side}"][data-tab=""]`));
  return templates.filter((t) => t.content.textContent?.toLowerCase().includes(text.toLowerCase())).map((t) => Number(t.dataset.number));
}

/** @param {1 | -1} direction */
async function findNext(direction) {
  const box = /** @type {HTMLInputElement} */ (one("#search"));
  const [text, tally] = [box.value.trim(), one("#found")];
  if (!text || !tally) return;
  if (lastFind?.text !== text) {
    tally.textContent = "…";
    lastFind = { text, spots: await findSpots(text) };
  }
  const { spots } = lastFind;
  const now = selected();
  const at = spots.findIndex((spot) => spot.side === now.side && spot.number === now.number);
  const ahead = Math.max(0, spots.findIndex((spot) => spot.number >= now.number));
  const i = ((at >= 0 ? at + direction : direction > 0 ? ahead : ahead - 1) + spots.length) % spots.length;
  tally.textContent = spots.length ? `${i + 1} of ${spots.length}` : "none";
  if (spots.length) await jump(spots[i]);
}

export function startFind() {
  on("submit", "#find", (_, event) => {
    event.preventDefault();
    return findNext(1);
  });
  on("keydown", "#find", (_, event) => {
    if (event.key !== "Enter" || !event.shiftKey) return;
    event.preventDefault();
    return findNext(-1);
  });
  on("input", "#find", () => one("#found")?.replaceChildren());
  document.addEventListener("overviewload", () => (lastFind = undefined));
}
