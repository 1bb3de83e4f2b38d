// Finds, marks and steps through the cards of a timeline or comparison, loading chunks on the way.

import { all, one } from "./dom.js";
import { loadPart } from "./parts.js";

/**
 * @typedef {object} Spot an event on one side, which is "" for a run that is shown alone
 * @property {string} side
 * @property {number} number
 */

/** @type {Spot} */
let selection = { side: "", number: 0 };

/** @returns {Spot} */
export function selected() {
  return selection;
}

/**
 * @param {HTMLElement} element a card, or the inspector
 * @returns {Spot}
 */
export function spotOf(element) {
  return { side: element.dataset.side ?? "", number: Number(element.dataset.number ?? 0) };
}

/**
 * @param {Spot} spot
 * @returns {HTMLElement | null} its card, if that is loaded
 */
export function cardAt({ side, number }) {
  return one(`.card[data-number="${number}"][data-side="${side}"]`, chunkAt({ side, number }) ?? document);
}

/**
 * @param {Spot} spot
 * @returns {HTMLElement | undefined}
 */
function chunkAt({ side, number }) {
  return all(".chunk").find((chunk) => Number(chunk.dataset[side || "fork"]) >= number);
}

/**
 * @param {Spot} spot
 * @returns {Promise<HTMLElement | null>} its card, having loaded that
 */
export async function loadCard(spot) {
  const chunk = chunkAt(spot);
  if (chunk?.dataset.part) await loadPart(chunk);
  return cardAt(spot);
}

/**
 * Marks the selected card, in the list and on the strip.
 * @param {Spot} [spot] a new selection
 */
export function markSelection(spot = selection) {
  selection = spot;
  for (const card of all(".card[aria-current]")) card.removeAttribute("aria-current");
  cardAt(spot)?.setAttribute("aria-current", "true");
  const each = Number(one("#strip")?.dataset.each);
  for (const cursor of all(".lane .cursor")) cursor.setAttribute("x", String(Math.floor((spot.number - 1) / each)));
}

/**
 * Scrolls a card into view: a little if it is near, and else to the middle.
 * @param {HTMLElement} card
 */
export function showCard(card) {
  const fold = card.closest("details");
  if (fold) fold.open = true;
  const list = one("#events")?.getBoundingClientRect();
  const box = card.getBoundingClientRect();
  const far = list && (box.top > list.bottom + list.height / 4 || box.bottom < list.top - list.height / 4);
  card.scrollIntoView({ block: far ? "center" : "nearest" });
}

/**
 * Returns the card of the next row, or the one before, on the selected side if the row has one.
 * @param {1 | -1} direction
 * @param {boolean} [differing] passes over the rows that are the same on both sides
 * @returns {Promise<HTMLElement | null>}
 */
export async function neighbour(direction, differing = false) {
  const { side } = selection;
  const current = await loadCard(selection);
  if (!current) return one(".card");
  const rows = !current.closest(".row") ? ".card" : differing ? ".row:not(.same)" : ".row";
  const wanted = direction > 0 ? Node.DOCUMENT_POSITION_FOLLOWING : Node.DOCUMENT_POSITION_PRECEDING;
  const from = current.closest(".row") ?? current;
  for (let i = all(".chunk").findIndex((chunk) => chunk.contains(from)), chunk; (chunk = all(".chunk")[i]); i += direction) {
    if (differing && !("differs" in chunk.dataset)) continue;
    if (chunk.dataset.part) await loadPart(chunk);
    const beyond = all(rows, all(".chunk")[i]).filter((row) => from.compareDocumentPosition(row) & wanted);
    const row = beyond.at(direction > 0 ? 0 : -1);
    if (row) return row.matches(".card") ? row : (one(`.card[data-side="${side}"]`, row) ?? one(".card", row));
  }
  return null;
}
