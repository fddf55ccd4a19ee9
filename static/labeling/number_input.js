// Selects a numeric label by typing its value, which may take several keys: "-3", "10" or "0.5".

import { isDigit } from "../shortcuts.js";

export class NumberInput {
  constructor(labelKeys) {
    this.labelKeys = labelKeys;
    this.values = labelKeys.map((key) => String(Number(key)));
    this.hasNegativeValues = this.values.some((value) => value.startsWith("-"));
    // The number typed so far.
    this.text = "";
  }

  findLabelKey(text) {
    // Number("") is 0, which may be a label.
    if (!/\d/.test(text)) return undefined;
    return this.labelKeys.find((key) => Number(key) === Number(text));
  }

  isPrefix(text) {
    return this.values.some((value) => value.startsWith(text));
  }

  // Returns the number typed so far with `character` appended, or null if `character` does not continue it.
  getContinuation(character) {
    if (character === "-") return "-";
    if (!this.text) return null;
    if (character === "." || character === ",") {
      return this.isPrefix(`${this.text}.`) ? `${this.text}.` : null;
    }
    if (!isDigit(character)) return null;
    const needsDigit = this.text.endsWith("-") || this.text.endsWith(".");
    const continuation = this.text + character;
    return needsDigit || this.isPrefix(continuation) ? continuation : null;
  }
}
