// Keeps a page current, and sends its buttons' forms without leaving it. The pages also work with no script.

const pause = 1000;
const [main, live, stale, refused, question] = ["main", "live", "stale", "refused", "question"].map((id) => document.getElementById(id));
const dialog = document.querySelector("dialog");

// morph makes a node like another. It leaves alone what is the same, so focus and selection stay. A node with an id is
// never reused for another, and one with data-keep belongs to another script.
function morph(node, wanted) {
  if (node.isEqualNode(wanted) || node.dataset?.keep !== undefined) return;
  if (!(node instanceof Element)) {
    node.nodeValue = wanted.nodeValue;
    return;
  }
  for (const name of node.getAttributeNames()) if (!wanted.hasAttribute(name)) node.removeAttribute(name);
  for (const { name, value } of wanted.attributes) if (node.getAttribute(name) !== value) node.setAttribute(name, value);
  const old = Map.groupBy(node.childNodes, kind);
  const pairs = [...wanted.childNodes].map((child) => [old.get(kind(child))?.shift(), child]);
  for (const unused of [...old.values()].flat()) unused.remove();
  let next = node.firstChild;
  for (const [match, child] of pairs) {
    if (match) morph(match, child);
    if (match && match === next) next = next.nextSibling;
    else node.insertBefore(match ?? child, next);
  }
}

function kind(node) {
  return `${node.nodeName}#${node.id}`;
}

// ask returns the text of an answer, and throws that of a refusal.
async function ask(url, method) {
  const answer = await fetch(url, { method, signal: AbortSignal.timeout(30_000) }).catch(() => {
    throw new Error("the server does not answer");
  });
  if (answer.status === 401) location.reload(); // That shows the form for signing in.
  if (!answer.ok) throw new Error(await answer.text());
  return answer.text();
}

function say(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

async function refresh() {
  try {
    const page = new DOMParser().parseFromString(await ask(location.href, "GET"), "text/html");
    if (document.getElementById("problem")) return location.reload(); // The real page may have scripts to start.
    const focused = document.activeElement;
    morph(main, page.getElementById("main"));
    if (focused !== document.activeElement) focused.focus({ preventScroll: true }); // Its row has moved.
    say(stale, "");
  } catch (error) {
    say(stale, `This page is out of date: ${error.message}`);
  }
}

function agreed(text, verb) {
  question.textContent = text;
  dialog.querySelector(".danger").textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true }));
}

main.addEventListener("submit", async (event) => {
  const { action, dataset } = event.target;
  event.preventDefault();
  if (dataset.confirm && !(await agreed(dataset.confirm, event.submitter.textContent))) return;
  say(refused, await ask(action, "POST").then(() => "", (error) => `That failed: ${error.message}`));
  await refresh();
});

document.addEventListener("keydown", (event) => {
  const search = document.querySelector("input[type=search]");
  if (event.key === "/" && search && event.target !== search && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    search.focus();
    search.select();
  }
});

for (;;) {
  await new Promise((resolve) => setTimeout(resolve, pause));
  if (live.checked && !document.hidden) await refresh();
}
