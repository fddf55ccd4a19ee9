// The dialog that highlights words by typing them. It previews one match at a time.

import { byId, createElement } from "../dom.js";
import { findMatches } from "./highlights.js";

const OFFSET_BY_KEY = { ArrowDown: 1, ArrowUp: -1 };

const dialog = byId("highlight");
const queryInput = byId("words");

export class HighlightDialog {
  // `isHighlighted` and `onSubmit` take the span of a match. `onSubmit` gets undefined if there is no match.
  constructor(isHighlighted, onSubmit) {
    this.isHighlighted = isHighlighted;
    this.matches = [];
    this.matchIndex = 0;

    dialog.addEventListener("input", () => this.updateMatches());
    dialog.addEventListener("submit", () => onSubmit(this.matches[this.matchIndex]?.span));
    dialog.addEventListener("keydown", (event) => {
      const offset = OFFSET_BY_KEY[event.key];
      if (!offset || event.isComposing) return;
      event.preventDefault();
      this.moveSelection(offset);
    });
    byId("next-match").addEventListener("click", () => {
      this.moveSelection(1);
      queryInput.focus();
    });
  }

  open() {
    queryInput.value = "";
    this.updateMatches();
    dialog.showModal();
  }

  updateMatches() {
    this.matches = findMatches(queryInput.value);
    this.matchIndex = 0;
    this.render();
  }

  moveSelection(offset) {
    const matchCount = this.matches.length;
    if (matchCount === 0) return;
    this.matchIndex = (this.matchIndex + offset + matchCount) % matchCount;
    this.render();
  }

  formatStatus(match) {
    if (!match) return queryInput.value.trim() ? "No match" : "";
    const position = `Match ${this.matchIndex + 1} of ${this.matches.length}`;
    return match.isWholeWord ? position : `${position}, inside a word`;
  }

  render() {
    const match = this.matches[this.matchIndex];
    const previewNodes = match ? [match.before, createElement("mark", {}, match.text), match.after] : [];
    byId("match-count").textContent = this.formatStatus(match);
    byId("match-preview").replaceChildren(...previewNodes);
    byId("next-match").disabled = this.matches.length < 2;
    byId("apply-match").textContent = match && this.isHighlighted(match.span) ? "Clear" : "Highlight";
  }
}
