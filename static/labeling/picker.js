// Label selection. Fast mode shows all labels, and guided mode asks one question per step. Both give the same answer.

import { byId, createElement } from "../dom.js";
import { isDigit } from "../shortcuts.js";
import { NumberInput } from "./number_input.js";

const GROUP_HOTKEYS = "123456789abcdefghijklmnopqrstuvwxyz";
const MAX_LABEL_COUNT_BY_SHAPE = { single: 1, scale: 1, ranked: 2, set: Infinity };

function parseLabel(button) {
  return {
    key: button.dataset.label,
    hotkey: button.dataset.hotkey,
    name: button.querySelector("span").textContent.trim(),
    colorClass: button.className,
    button,
  };
}

// A group holds the labels of one category, or all labels if the guideline has no categories.
function parseGroup(element, index) {
  return {
    hotkey: GROUP_HOTKEYS[index] ?? "",
    name: element.ariaLabel,
    colorClass: element.dataset.colour,
    question: element.dataset.question,
    labels: [...element.querySelectorAll("button")].map(parseLabel),
  };
}

function formatHotkey(hotkey) {
  return /[A-Z]/.test(hotkey) ? `⇧${hotkey.toLowerCase()}` : hotkey;
}

export class LabelPicker {
  constructor(element, shape, guidePanel) {
    this.element = element;
    this.groups = [...element.querySelectorAll(".fast .group")].map(parseGroup);
    this.hasCategories = this.groups.length > 1;
    this.labels = this.groups.flatMap((group) => group.labels);
    this.labelsByKey = new Map(this.labels.map((label) => [label.key, label]));
    // What Enter does, as guided mode's steps word it.
    this.enterAction = "save";
    this.isRanked = shape === "ranked";
    this.maxLabelCount = MAX_LABEL_COUNT_BY_SHAPE[shape];
    this.guidePanel = guidePanel;
    // In selection order, so that the first key of a ranked answer is the primary label.
    this.selectedKeys = [];
    // In guided mode, the category whose labels the current step offers.
    this.selectedGroup = null;
    this.isGuided = false;
    this.isEnabled = true;
    // The caller sets this to a function of the newly selected key (or null) and an optional error message.
    this.onChange = null;

    const labelKeys = [...this.labelsByKey.keys()];
    const isNumeric = this.maxLabelCount === 1 && labelKeys.every((key) => Number.isFinite(Number(key)));
    this.numberInput = new NumberInput(isNumeric ? labelKeys : []);
    this.acceptsNumbers = shape === "scale" || this.numberInput.hasNegativeValues;

    for (const label of this.labels) this.bindLabelButton(label.button, label.key);
  }

  findLabel(key) {
    return this.labelsByKey.get(key);
  }

  // The picker of a question that is not the current one is outside the document.
  findElement(id) {
    return this.element.querySelector(`#${id}`);
  }

  bindLabelButton(button, key) {
    const showGuideEntry = () => {
      if (this.guidePanel.entryKey !== key) this.guidePanel.showEntry(key);
    };
    button.addEventListener("click", () => this.toggleLabel(key));
    button.addEventListener("focus", showGuideEntry);
    // Not mousemove, which a touch screen also fires just before it hit-tests a tap.
    button.addEventListener("pointermove", ({ pointerType }) => {
      if (pointerType !== "touch") showGuideEntry();
    });
  }

  resetSelection(selectedKeys, { isEnabled }) {
    this.selectedKeys = [...selectedKeys];
    this.selectedGroup = null;
    this.isEnabled = isEnabled;
    this.numberInput.text = "";
    this.render();
  }

  setGuidedMode(isGuided) {
    this.isGuided = isGuided;
    this.selectedGroup = null;
    this.element.classList.toggle("is-guided", isGuided);
    this.render();
  }

  // If the selection is full, a new label replaces the last one.
  toggleLabel(key) {
    const wasSelected = this.selectedKeys.includes(key);
    if (wasSelected) {
      this.selectedKeys = this.selectedKeys.filter((selectedKey) => selectedKey !== key);
    } else {
      this.selectedKeys = [...this.selectedKeys.slice(0, this.maxLabelCount - 1), key];
    }
    this.selectedGroup = null;
    this.numberInput.text = "";
    this.guidePanel.showEntry(key);
    this.render();
    this.onChange(wasSelected ? null : key);
  }

  undoSelection() {
    if (!this.isEnabled) return;
    if (this.numberInput.text) {
      this.selectNumber("");
    } else if (this.selectedGroup) {
      this.selectedGroup = null;
      this.render();
    } else if (this.selectedKeys.length) {
      this.toggleLabel(this.selectedKeys.at(-1));
    }
  }

  // Returns whether `hotkey` belongs to a label or a category, whether or not the current step offers it.
  hasHotkey(hotkey) {
    if (this.acceptsNumbers) {
      if (this.numberInput.getContinuation(hotkey)) return true;
      if (isDigit(hotkey) && this.numberInput.isPrefix(hotkey)) return true;
    }
    if (this.labels.some((label) => label.hotkey === hotkey)) return true;
    return this.isGuided && this.hasCategories && this.groups.some((group) => group.hotkey === hotkey);
  }

  // Returns whether `hotkey` was handled: it belongs to a visible button, or is part of a number.
  handleHotkey(hotkey) {
    const container = this.findElement(this.isGuided ? "choices" : "fast");
    const button = container.querySelector(`[data-hotkey="${CSS.escape(hotkey)}"]`);
    if (this.acceptsNumbers && this.isEnabled) {
      const continuation = this.numberInput.getContinuation(hotkey);
      if (continuation || (!button && isDigit(hotkey))) {
        this.selectNumber(continuation ?? hotkey);
        return true;
      }
    }
    if (!button) return false;
    button.click();
    // The hotkey may be the first digit of a longer number.
    if (this.selectedKeys.length && this.selectedKeys[0] === this.numberInput.findLabelKey(hotkey)) {
      this.numberInput.text = hotkey;
    }
    return true;
  }

  // Selects the label whose value is `text`. If there is none, it clears the selection, so that Enter cannot save it.
  selectNumber(text) {
    const key = this.numberInput.findLabelKey(text);
    const isValid = key !== undefined || this.numberInput.isPrefix(text) || text === "-";
    this.selectedKeys = key === undefined ? [] : [key];
    this.selectedGroup = null;
    this.numberInput.text = isValid ? text : "";
    this.guidePanel.showEntry(key ?? "");
    this.render();
    this.onChange(key ?? null, isValid ? "" : `${text} is not one of the labels.`);
  }

  render() {
    for (const { key, button } of this.labels) this.renderLabelButton(button, key);
    if (this.element.isConnected) this.renderChips();
    if (this.isGuided) this.renderStep();
  }

  renderLabelButton(button, key) {
    const isSelected = this.selectedKeys.includes(key);
    button.ariaPressed = isSelected;
    button.disabled = !this.isEnabled;
    if (isSelected && this.isRanked) {
      button.dataset.rank = this.selectedKeys.indexOf(key) + 1;
    } else {
      delete button.dataset.rank;
    }
  }

  renderChips() {
    if (this.selectedKeys.length === 0 && this.numberInput.text) {
      byId("chosen").replaceChildren(`${this.numberInput.text}…`);
      return;
    }
    const chips = this.selectedKeys.map((key, index) => {
      const { name, colorClass } = this.findLabel(key);
      const chip = createElement("span", { className: `chip ${colorClass}` }, name);
      chip.classList.toggle("secondary", this.isRanked && index > 0);
      return chip;
    });
    byId("chosen").replaceChildren(...chips);
  }

  renderStep() {
    const hadFocus = this.findElement("guided").contains(document.activeElement);
    const canUndo = this.selectedGroup !== null || this.selectedKeys.length > 0;
    this.findElement("step").textContent = this.getStepQuestion();
    this.findElement("choices").replaceChildren(...this.createStepButtons());
    this.findElement("undo").hidden = !this.isEnabled || !canUndo;
    if (hadFocus) {
      const nextButton = this.findElement("choices").querySelector(":enabled") ??
        document.querySelector("[data-action=save]");
      nextButton.focus();
    }
  }

  getStepQuestion() {
    const labelCount = this.selectedKeys.length;
    if (labelCount === this.maxLabelCount) {
      return `Press Enter to ${this.enterAction}, or Backspace to change your choice.`;
    }

    const stepsPerLabel = this.hasCategories ? 2 : 1;
    const stepNumber = stepsPerLabel * labelCount + 1;
    if (this.selectedGroup) return `Step ${stepNumber + 1}. ${this.selectedGroup.name}: which of these fits?`;
    if (labelCount > 0) {
      const question = this.isRanked ? "Is there a second reason?" : "Is there another?";
      return `Step ${stepNumber}. ${question} If not, press Enter to ${this.enterAction}.`;
    }
    return `Step ${stepNumber}. ${this.isRanked ? "What is the main reason?" : "Which of these fits?"}`;
  }

  createStepButtons() {
    if (!this.hasCategories) return this.labels.map((label) => this.createLabelButton(label));
    if (this.selectedKeys.length === this.maxLabelCount) return [];
    if (this.selectedGroup) return this.selectedGroup.labels.map((label) => this.createLabelButton(label));
    return this.groups.map((group) => this.createCategoryButton(group));
  }

  createStepButton({ hotkey, name, colorClass }, question) {
    const button = createElement(
      "button",
      { className: colorClass, disabled: !this.isEnabled },
      createElement("kbd", {}, formatHotkey(hotkey)),
      createElement("span", {}, createElement("b", {}, name), " ", question),
    );
    button.dataset.hotkey = hotkey;
    return button;
  }

  createLabelButton(label) {
    const button = this.createStepButton(label, this.guidePanel.getGuidingQuestion(label.key));
    this.renderLabelButton(button, label.key);
    // The step asks for a secondary label, and choosing the primary again would deselect it.
    if (this.isRanked && this.selectedKeys[0] === label.key) button.disabled = true;
    this.bindLabelButton(button, label.key);
    return button;
  }

  createCategoryButton(group) {
    const button = this.createStepButton(group, group.question);
    button.addEventListener("click", () => {
      this.selectedGroup = group;
      this.guidePanel.showEntry("");
      this.render();
    });
    return button;
  }
}
