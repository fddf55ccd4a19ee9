// Maps a keydown event to a shortcut, on any keyboard layout.

// Punctuation that a Latin layout (AZERTY, Dvorak, Colemak, BÉPO) has on a QWERTY letter key, by event.code.
// Such a layout has the letter on another key, so the physical key does not stand for it.
const LATIN_PUNCTUATION = {
  KeyM: ",?",
  KeyQ: "'\"",
  KeyW: ",<",
  KeyE: ".>",
  KeyZ: ";:",
  KeyP: ";:",
  KeyG: ",;",
  KeyV: ".:",
  KeyN: "'?",
};
// The QWERTY character without and with Shift, by event.code.
const QWERTY_PUNCTUATION = {
  Period: ".>",
  Comma: ",<",
  Quote: "'\"",
  Slash: "/?",
  Equal: "=+",
  Minus: "-_",
  Digit1: "1!",
};

// Returns the shortcuts that the event may stand for, in order of precedence.
export function getShortcutCandidates({ key, code, shiftKey }) {
  // Shift alone determines the case, so that Caps Lock has no effect.
  const applyShift = (letter) => (shiftKey ? letter.toUpperCase() : letter.toLowerCase());
  if (/^[a-z0-9]$/i.test(key)) return [applyShift(key)];

  const qwertyCharacter = code?.at(-1);
  const isLetterKey = /^Key[A-Z]$/.test(code);
  if (isLetterKey && !LATIN_PUNCTUATION[code]?.includes(key)) return [applyShift(qwertyCharacter), key];
  if (/^Digit\d$/.test(code) && !shiftKey) return [qwertyCharacter, key];
  const isNonLatinDigit = /^(Digit|Numpad)\d$/.test(code) && /^\p{Nd}$/u.test(key);
  if (isNonLatinDigit) return [qwertyCharacter];

  const isAscii = /^[\x20-\x7e]$/.test(key);
  if (!isAscii && code in QWERTY_PUNCTUATION) {
    const [unshifted, shifted] = QWERTY_PUNCTUATION[code];
    return [shiftKey ? shifted : unshifted];
  }
  return [key];
}

export function isModifiedOrComposing(event) {
  return event.ctrlKey || event.metaKey || event.altKey || event.isComposing;
}

export function isDigit(text) {
  return /^\d$/.test(text);
}
