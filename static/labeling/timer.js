// Measures the active time spent on the current item.

// An interval without key, pointer or scroll events counts up to this duration. The remainder is idle time.
const IDLE_TIMEOUT_MS = 30000;

let activeMs = 0;
let lastEventTime = performance.now();
let wasVisible = !document.hidden;

function recordActivity() {
  const now = performance.now();
  if (wasVisible) activeMs += Math.min(now - lastEventTime, IDLE_TIMEOUT_MS);
  lastEventTime = now;
  wasVisible = !document.hidden;
}

// Returns the active seconds since the previous call.
export function restartTimer() {
  recordActivity();
  const seconds = activeMs / 1000;
  activeMs = 0;
  return seconds;
}

for (const eventType of ["keydown", "pointerdown", "pointermove", "scroll", "visibilitychange"]) {
  document.addEventListener(eventType, recordActivity, { capture: true, passive: true });
}
