// Dispatches key presses to the label picker, or to an action of screen.js.

import { byId } from "../dom.js";
import { getShortcutCandidates, isDigit, isModifiedOrComposing } from "../shortcuts.js";
import { firstPicker, questions } from "./state.js";

const ACTION_BY_SHORTCUT = new Map([
  ["Enter", "save"],
  ["Backspace", "undo"],
  ["ArrowLeft", "back"],
  ["ArrowRight", "skip"],
  ["ArrowUp", "previousEntry"],
  ["ArrowDown", "nextEntry"],
  [".", "unsure"],
  [",", "note"],
  ["!", "flag"],
  ["'", "highlight"],
  ["/", "search"],
  ["=", "toggleMode"],
  ["?", "help"],
]);

const noteInput = byId("note");
let previousShortcut;

// Enter activates a focused link or button, and the vertical arrows scroll a focused panel.
function isHandledByTarget({ key, target }) {
  if (key === "Enter") return target.matches("a, [data-action], [name=again]");
  if (key === "ArrowUp" || key === "ArrowDown") return target.matches(".texts, .guide");
  return false;
}

function resolveShortcut(event, picker) {
  // AZERTY has its minus sign on the key for 6.
  if (event.key === "-" && picker.numberInput.hasNegativeValues) return "-";
  const candidates = getShortcutCandidates(event);
  const boundShortcut = candidates.find((shortcut) => picker.hasHotkey(shortcut) || ACTION_BY_SHORTCUT.has(shortcut));
  return boundShortcut ?? candidates[0];
}

function handleNoteKeydown(event, runAction) {
  const { key } = event;
  const { picker } = questions.current;
  // The Enter that opened a free-text question must not also answer it.
  if (key === "Enter" && event.repeat) return;
  if (key === "Enter" || key === "Escape") noteInput.blur();
  if (key === "Enter" && (!picker || picker.selectedKeys.length)) runAction("save");
  if (key === "ArrowLeft" && !picker && !noteInput.value) runAction("back");
}

// `runAction` takes the name of an action.
export function handleKeydown(event, runAction) {
  if (isModifiedOrComposing(event) || document.querySelector("dialog[open]")) return;
  if (event.target === noteInput) {
    handleNoteKeydown(event, runAction);
    return;
  }
  if (event.key === "Shift" || isHandledByTarget(event) || !byId("shortcuts").checked) return;

  const picker = questions.current.picker ?? firstPicker;
  const shortcut = resolveShortcut(event, picker);
  // Ignore auto-repeat, so that holding a key cannot answer several items.
  if (event.repeat) {
    if (ACTION_BY_SHORTCUT.has(shortcut)) event.preventDefault();
    return;
  }
  // A "." or "," after a digit is a decimal separator only if a digit follows. Otherwise, its action runs now.
  if (picker.numberInput.text.endsWith(".") && !isDigit(shortcut) && shortcut !== "Backspace") {
    picker.numberInput.text = "";
    runAction(ACTION_BY_SHORTCUT.get(previousShortcut));
    // If that action focused the note, this key is the note's first character.
    if (document.activeElement === noteInput && event.key !== "Enter") return;
    noteInput.blur();
  }
  previousShortcut = shortcut;

  if (questions.current.picker?.handleHotkey(shortcut)) {
    event.preventDefault();
  } else if (ACTION_BY_SHORTCUT.has(shortcut)) {
    event.preventDefault();
    runAction(ACTION_BY_SHORTCUT.get(shortcut));
  }
}
