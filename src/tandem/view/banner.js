// The banner at the top of the page: the run's title, its state and Stop.
// It runs in the browser, so that it can tell when the server has gone or frozen.
(() => {
  const TICK_MS = 250; // Time is counted in ticks, so that a stalled browser blames no server.
  const SILENT_TICKS = 12;
  const RELOAD_TICKS = 40;
  const STOP_TICKS = 8;
  const ERROR = 2;
  const WARN = 1;
  const ADVICE = "Run `tandem stop`, or switch the robots off.";

  document.body.insertAdjacentHTML(
    "afterbegin",
    `<header id="tandem" hidden><div><b></b><span role="status"></span></div>
     <button hidden>Stop the robots</button></header>`,
  );
  const banner = document.getElementById("tandem");
  const [title, message, button] = banner.querySelectorAll("b, span, button");
  const press = (uuid) =>
    window.__viserMutable.sendMessage({ type: "GuiUpdateMessage", uuid, updates: { value: true } });

  let state = null;
  let silence = 0;
  let pendingStop = null; // { count, ticks }, until the server has counted the press
  let serverWasGone = false;
  let probing = false;

  function draw() {
    const silent = !state.ended && silence >= SILENT_TICKS;
    const seconds = Math.round((silence * TICK_MS) / 1000);
    let [level, text] = [state.level, state.text];
    if (pendingStop && !state.ended) {
      const late = pendingStop.ticks >= STOP_TICKS;
      [level, text] = late ? [ERROR, `The stop was not confirmed. ${ADVICE}`] : [WARN, "Stopping…"];
    } else if (silent) {
      level = ERROR;
      text = `No updates for ${seconds} s: this is not live. ${state.stop ? ADVICE : ""}`;
    }
    banner.hidden = false;
    banner.className = `level-${level}`;
    document.title = title.textContent = state.title;
    if (message.textContent !== text) message.textContent = text;
    button.hidden = !state.stop || state.ended;
    document.body.classList.toggle("tandem-silent", silent);
    document.body.classList.toggle("tandem-ended", state.ended);
  }

  // viser's own retries make a browser delay each new WebSocket, until none gets through. They
  // only run in a page that has the focus. So it never has, and the page loads anew instead.
  document.hasFocus = () => false;
  async function rejoin() {
    probing = true;
    try {
      await fetch("anyone-there", { cache: "no-store" }); // any answer will do
      if (serverWasGone || silence >= RELOAD_TICKS) location.reload();
    } catch {
      serverWasGone = true;
    }
    probing = false;
  }

  button.onclick = () => {
    pendingStop ??= { count: state.stops, ticks: 0 };
    press(state.stop);
    draw();
  };
  setInterval(() => {
    silence += 1;
    // viser takes in messages only as it draws a frame, which can take seconds with no GPU.
    if (silence > 3 || pendingStop) window.__viserMutable.drainMessageQueue?.();
    if (pendingStop) pendingStop.ticks += 1;
    if (silence >= SILENT_TICKS / 2 && silence % 2 === 0 && !probing) rejoin();
    if (state) draw();
  }, TICK_MS);

  window.tandemUpdate = (news) => {
    state = news;
    silence = 0;
    serverWasGone = false;
    if (state.stops > pendingStop?.count) pendingStop = null;
    draw();
    if (state.ended) press(state.receipt);
  };
})();
