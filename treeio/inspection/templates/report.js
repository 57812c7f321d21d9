"use strict";

const byId = (id) => document.getElementById(id);
const MOST_OPEN_LEVELS = 100; // Browsers cannot lay out elements that nest thousands deep.

// Text from the model only ever goes through textContent, so it cannot become markup.
function element(tag, className = "", text = "") {
  return Object.assign(document.createElement(tag), { className, textContent: text });
}

async function readForest() {
  const bytes = Uint8Array.from(atob(byId("forest").textContent), (character) => character.charCodeAt(0));
  const forest = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"))).json();
  // Nodes are listed breadth first, so each split's children are the next two that have no parent yet.
  const roots = new Set(forest.roots);
  let next = 0;
  forest.left = forest.values.map((value, node) => {
    if (roots.has(node)) next = node + 1;
    return value ? -1 : (next += 2) - 2;
  });
  return forest;
}

function nodeLine(forest, node, text) {
  const value = forest.values[node];
  const line = value ? element("div", "leaf") : element("summary");
  line.append(element("span", "", text));
  if (value) line.append(element("span", value.startsWith("-") ? "value negative" : "value", value));
  if (forest.shares[node] >= 0) {
    const bar = line.appendChild(element("span", "cover"));
    bar.style.setProperty("--share", `${forest.shares[node]}%`);
    bar.title = `${forest.shares[node]}% of the tree's cover`;
  }
  line.append(element("span", "note", forest.notes[node]));
  return line;
}

// A split that is shown closed gets its children when it is first opened.
function nodeView(forest, node, openLevels, text = forest.conditions[node]) {
  const line = nodeLine(forest, node, text);
  const left = forest.left[node];
  if (left < 0) return line;
  const view = element("details");
  const addChildren = () => view.append(...[left, left + 1].map((child) => nodeView(forest, child, openLevels - 1)));
  view.append(line);
  view.open = openLevels > 0;
  if (view.open) addChildren();
  else view.addEventListener("toggle", addChildren, { once: true });
  return view;
}

function browse(forest) {
  const last = forest.roots.length - 1;
  let tree = 0;
  let openLevels = 3;
  function show(wanted) {
    tree = Math.min(Math.max(Math.trunc(wanted) || 0, 0), last);
    byId("tree").value = tree;
    byId("previous").disabled = tree === 0;
    byId("next").disabled = tree === last;
    byId("browser").replaceChildren(nodeView(forest, forest.roots[tree], openLevels, forest.titles[tree]));
  }
  function open(levels) {
    openLevels = levels;
    show(tree);
  }
  byId("tree").oninput = ({ target }) => target.value === "" || show(target.valueAsNumber);
  byId("previous").onclick = () => show(tree - 1);
  byId("next").onclick = () => show(tree + 1);
  byId("expand").onclick = () => open(MOST_OPEN_LEVELS);
  byId("collapse").onclick = () => open(1);
  show(0);
}

byId("measure").onchange = ({ target }) => {
  document.querySelectorAll(".ranking").forEach((ranking, index) => (ranking.hidden = index !== target.selectedIndex));
};
// In a notebook's frame, following a link would load the notebook itself.
for (const link of document.querySelectorAll("nav a")) {
  link.onclick = (event) => {
    event.preventDefault();
    byId(link.hash.slice(1)).scrollIntoView();
  };
}
if (byId("forest")) readForest().then(browse);
