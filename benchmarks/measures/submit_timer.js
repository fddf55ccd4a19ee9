// Logs the milliseconds from the submit key to the first frame in which the item text has changed.
({ selector, key, prefix }) => {
  if (window !== top) return;
  // Captured before the page's own scripts can replace it.
  const log = console.log.bind(console);
  const getVisibleText = () => {
    const element = document.querySelector(selector);
    return element?.checkVisibility() ? element.innerText.trim() : "";
  };

  function pollForNewText() {
    const { pressedAt, oldText } = JSON.parse(sessionStorage.getItem(prefix));
    if (["", oldText].includes(getVisibleText())) return requestAnimationFrame(pollForNewText);
    sessionStorage.removeItem(prefix);
    log(prefix + (performance.timeOrigin + performance.now() - pressedAt));
  }

  function startTimer(event) {
    if (event.key !== key) return;
    // Uses sessionStorage and absolute time, because a tool may load a new page for each item.
    const press = { pressedAt: performance.timeOrigin + event.timeStamp, oldText: getVisibleText() };
    sessionStorage.setItem(prefix, JSON.stringify(press));
    requestAnimationFrame(pollForNewText);
  }

  addEventListener("keydown", startTimer, { capture: true });
  if (sessionStorage.getItem(prefix)) requestAnimationFrame(pollForNewText);
}
