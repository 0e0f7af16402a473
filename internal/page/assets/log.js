// Fills the two panes of #log from the events at its data-source.

const tailBytes = 256 << 10;
const keptCharacters = 1 << 20;
const mostBytesASecond = 1 << 20;
const pause = 2000;
const terminalCodes = /\x1b\[[0-9;?]*[A-Za-z]/g;

const [log, note, live] = ["log", "log-note", "live"].map((id) => document.getElementById(id));
const panes = Object.fromEntries(
  ["stdout", "stderr"].map((name) => [name, { element: document.getElementById(name), offset: -tailBytes, size: 0, burst: 0, decoder: new TextDecoder() }]),
);
let source = null;
let ended = false;

function append({ file, offset, data }) {
  const pane = panes[file];
  const bytes = Uint8Array.from(atob(data), (character) => character.charCodeAt(0));
  const text = pane.decoder.decode(bytes, { stream: true }).replace(terminalCodes, "");
  if (pane.offset < 0) {
    pane.element.replaceChildren();
    pane.element.classList.toggle("cut", offset > 0);
    pane.size = 0;
  }
  pane.offset = offset + bytes.length;
  pane.element.append(text);
  for (pane.size += text.length; pane.size > keptCharacters; pane.element.firstChild.remove()) {
    pane.size -= pane.element.firstChild.length;
    pane.element.classList.add("cut");
  }
  if ((pane.burst += bytes.length) > mostBytesASecond) {
    Object.assign(pane, { offset: -tailBytes, burst: 0 });
    retry("the log grows faster than a page can show, so this skips to its end");
  }
}

function stop(why) {
  source?.close();
  source = null;
  note.textContent = why;
}

function retry(why) {
  stop(`Trying again: ${why}`);
  setTimeout(follow, pause);
}

// follow reads on from where it stopped. A hidden page lets go, since a browser has few connections for each server.
function follow() {
  if (ended) return;
  if (document.hidden || !live.checked) return stop("Paused.");
  if (source) return;
  source = new EventSource(`${log.dataset.source}?stdout=${panes.stdout.offset}&stderr=${panes.stderr.offset}`);
  source.onopen = () => (note.textContent = "Following the log.");
  source.onmessage = (event) => append(JSON.parse(event.data));
  source.onerror = () => retry("the master does not answer");
  source.addEventListener("end", (event) => {
    const { problem, temporary } = JSON.parse(event.data);
    ended = !temporary;
    (temporary ? retry : stop)(problem ?? "The log has ended.");
  });
}

document.addEventListener("visibilitychange", follow);
live.addEventListener("change", follow);
setInterval(() => (panes.stdout.burst = panes.stderr.burst = 0), 1000);
follow();
