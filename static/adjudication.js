// Keyboard shortcuts of the adjudication pages. A control declares them with data attributes:
//   data-key       the shortcut that clicks the control
//   data-then      the id of the field to focus afterwards
//   data-suggests  the suggested text for the reason field

import { getShortcutCandidates, isDigit, isModifiedOrComposing } from "./shortcuts.js";

const SHORTCUTS_PREFERENCE_KEY = "dissensus-preference:keys";

// Null on a page without a decision form.
const reasonInput = document.getElementById("id_reason");
const reasonState = {
  isFocusedByShortcut: false,
  // Whether the field has had input since a shortcut focused it.
  isEdited: false,
  // The first key typed since then, and the reason that it replaced.
  firstKeystroke: null,
  // The last change of answer by a digit. It is kept for one keystroke, in case the digit begins a reason.
  lastCorrection: null,
};

function areShortcutsEnabled() {
  return localStorage.getItem(SHORTCUTS_PREFERENCE_KEY) !== "false";
}

function getCheckedAnswer() {
  return document.querySelector("[name=answer]:checked");
}

function isSuggestedReason(text) {
  return [...document.querySelectorAll("[data-suggests]")].some((control) => control.dataset.suggests === text);
}

function findControl(event) {
  return getShortcutCandidates(event)
    .map((shortcut) => document.querySelector(`[data-key="${CSS.escape(shortcut)}"]`))
    .find((control) => control?.getClientRects().length && !control.closest("details:not([open]) > :not(summary)"));
}

function activateControl(control) {
  control.click();
  // A suggestion never replaces typed text.
  if (control.type === "radio" && (!reasonInput.value || isSuggestedReason(reasonInput.value))) {
    reasonInput.value = control.dataset.suggests ?? "";
  }
  const nextField = document.getElementById(control.dataset.then);
  nextField?.focus();
  // Select the text, so that Enter accepts it and typing replaces it.
  nextField?.select?.();
  reasonState.isFocusedByShortcut = nextField !== null && nextField === reasonInput;
  reasonState.isEdited = false;
  reasonState.firstKeystroke = null;
}

// A shortcut focuses the reason field. There, a second shortcut must change the answer instead of becoming the reason.
function handleReasonKeydown(event) {
  if (!reasonState.isFocusedByShortcut || event.key === "Shift") return;
  const { lastCorrection } = reasonState;
  reasonState.lastCorrection = null;
  if (!reasonState.isEdited) {
    handleFirstKeystroke(event, lastCorrection);
  } else if (event.key === "Enter") {
    applyReasonAsShortcut(event);
  }
}

function handleFirstKeystroke(event, lastCorrection) {
  const control = findControl(event);
  const isDigitKey = isDigit(getShortcutCandidates(event)[0]);
  if (event.repeat) {
    event.preventDefault();
  } else if (lastCorrection && event.key === " ") {
    // A digit and a space begin a reason such as "2 of 3 agree", so revert the correction.
    lastCorrection.previousAnswer.click();
    reasonInput.value = lastCorrection.key;
  } else if (control && isDigitKey) {
    event.preventDefault();
    reasonState.lastCorrection = { previousAnswer: getCheckedAnswer(), key: event.key };
    activateControl(control);
  } else {
    reasonState.firstKeystroke = { key: event.key, control, isDigitKey, previousReason: reasonInput.value };
  }
}

// A letter may begin a word, so it counts as a shortcut only if it is the whole reason when Enter is pressed.
function applyReasonAsShortcut(enterEvent) {
  if (reasonInput.value !== reasonState.firstKeystroke?.key) return;
  const { control, isDigitKey, previousReason } = reasonState.firstKeystroke;
  if (!control && !isDigitKey) return;
  reasonInput.value = previousReason;
  const isAnswer = control?.type === "radio";
  // Submit the form only if the new answer comes with a suggested reason.
  if (!isAnswer || !control.dataset.suggests) enterEvent.preventDefault();
  activateControl(isAnswer ? control : getCheckedAnswer());
}

function resetReasonFocus() {
  reasonState.isFocusedByShortcut = false;
  reasonState.lastCorrection = null;
}

function clearStaleSuggestion() {
  if (isSuggestedReason(reasonInput.value) && getCheckedAnswer()?.dataset.suggests !== reasonInput.value) {
    reasonInput.value = "";
  }
}

function handleKeydown(event) {
  const { key, target } = event;
  if (isModifiedOrComposing(event) || !areShortcutsEnabled()) return;
  if (key === "Enter" && event.repeat) {
    event.preventDefault();
    return;
  }
  if (target.matches("select, textarea, input:not([type=radio], [type=checkbox])")) {
    if (key === "Escape") {
      target.blur();
    } else if (target === reasonInput) {
      handleReasonKeydown(event);
    }
    return;
  }
  const isHandledByTarget = /^(Enter|Arrow)/.test(key) && target.matches("a, button, input, summary");
  if (event.repeat || isHandledByTarget) return;
  const control = findControl(event);
  if (control) {
    event.preventDefault();
    activateControl(control);
  }
}

document.addEventListener("keydown", handleKeydown);

if (reasonInput) {
  reasonInput.addEventListener("input", () => {
    reasonState.isEdited = true;
  });
  reasonInput.addEventListener("pointerdown", resetReasonFocus);
  reasonInput.addEventListener("focusout", resetReasonFocus);
  document.addEventListener("change", clearStaleSuggestion);
}

const shortcutsCheckbox = document.querySelector("[data-keys-on]");
if (shortcutsCheckbox) {
  shortcutsCheckbox.checked = areShortcutsEnabled();
  shortcutsCheckbox.addEventListener("change", () => {
    localStorage.setItem(SHORTCUTS_PREFERENCE_KEY, shortcutsCheckbox.checked);
  });
}
