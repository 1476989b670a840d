// Read where things are, and how they are painted.
const SIDES = ["Left", "Top", "Right", "Bottom"];
const sides = (name) => SIDES.map((side) => `border${side}${name}`);
const BORDERS = sides("Width");
const PAINT = {
  text: ["color", "fontSize", "fontWeight", "fontStyle", "letterSpacing", "textTransform",
    "textShadow", "textDecorationColor", "fill", "stroke", "strokeWidth"],
  fill: ["backgroundColor", "backgroundImage", "backgroundSize", "backgroundPosition", "opacity",
    "filter", "accentColor"],
  border: [...sides("Color"), ...BORDERS],
  corner: ["borderRadius"],
  shadow: ["boxShadow"],
};
const PSEUDO_PAINT = [
  ...Object.values(PAINT).flat(), "width", "height", "margin", "inset", "lineHeight",
];
let elements = [], marks = [];

const pseudos = (element) => ["::before", "::after"]
  .map((which) => getComputedStyle(element, which))
  .filter((style) => style.content !== "none" && style.content !== "normal");

const frameOf = (element) =>
  element.ownerDocument === document ? null : element.ownerDocument.defaultView.frameElement;

const isShown = (element) =>
  element.checkVisibility({ opacityProperty: true, visibilityProperty: true });

function* words(element) {
  if (element.matches("details:not([open]), textarea")) return;
  for (const node of [...element.childNodes, ...(shadows.get(element)?.childNodes ?? [])]) {
    for (const word of node.nodeType === Node.TEXT_NODE ? node.data.matchAll(/\S{1,14}/gu) : []) {
      const range = new Range();
      range.setStart(node, word.index);
      range.setEnd(node, word.index + word[0].length);
      yield [range, word[0]];
    }
  }
}

// Where the content of a frame begins in the page.
function corner(frame) {
  if (!frame) return [0, 0];
  const [x, y] = corner(frameOf(frame)), box = frame.getBoundingClientRect();
  const style = getComputedStyle(frame);
  return [x + box.left + frame.clientLeft + parseFloat(style.paddingLeft),
    y + box.top + frame.clientTop + parseFloat(style.paddingTop)];
}

// List what can be seen above `limit`: words, pictures, and boxes that are drawn.
function survey(limit) {
  const listed = [];
  [elements, marks] = [[], []];
  const add = (kind, source, text = "") => {
    const { element, style } = elements.at(-1);
    const bordered = kind !== "word" && style.borderStyle !== "none";
    marks.push({ source, element, style, kind, bordered, frame: frameOf(element) });
    listed.push([kind, elements.length - 1, text]);
  };
  for (const element of descendants(document)) {
    if (!isShown(element) || element.getBoundingClientRect().top > limit) continue;
    const style = getComputedStyle(element), extra = pseudos(element);
    elements.push({ element, style, extra });
    const empty = !(element.textContent.trim() || element.children.length || inner(element));
    add(element.matches(PICTURES) ? "picture" : empty && extra.length ? "icon" : "box", element);
    for (const [range, text] of words(element)) add("word", range, text);
  }
  return { marks: listed, names: elements.map(({ element }) => name(element)) };
}

const outlines = () => elements.map(({ style }) => [
  style.backgroundColor !== "rgba(0, 0, 0, 0)" || style.backgroundImage !== "none",
  parseFloat(style.borderTopLeftRadius), style.borderTopLeftRadius.endsWith("%"),
  parseFloat(style.fontSize),
]);

// For each trial, the chosen marks' left, top, right and bottom, and a box's four borders.
async function layouts(trials, chosen) {
  const numbers = new Float32Array(trials.length * chosen.length * 8);
  let at = 0;
  for (const texts of trials) {
    await show(texts);
    for (const index of chosen) {
      const { source, style, bordered, frame } = marks[index], box = source.getClientRects()[0];
      const [x, y] = corner(frame);
      if (box) numbers.set([x + box.left, y + box.top, x + box.right, y + box.bottom], at);
      if (box && bordered) numbers.set(BORDERS.map((side) => parseFloat(style[side])), at + 4);
      at += 8;
    }
  }
  const bytes = new Uint8Array(numbers.buffer), pieces = [];
  for (let n = 0; n < bytes.length; n += 8192) {
    pieces.push(String.fromCharCode.apply(null, bytes.subarray(n, n + 8192)));
  }
  return btoa(pieces.join(""));
}

// The words and pictures in whose place a screenshot shows something else.
function hidden() {
  return marks.flatMap(({ source, element, kind, frame }, index) => {
    const box = kind !== "box" && source.getClientRects()[0];
    if (!box) return [];
    const inset = kind === "word" ? 2 : box.width / 2, y = box.top + box.height / 2;
    const beyond = (x) => frame && (x > frame.clientWidth || y > frame.clientHeight);
    const lost = (x) => beyond(x) || isClipped(element, x, y) || isCovered(element, x, y);
    return [box.left + inset, box.right - inset].some(lost) ? [index] : [];
  });
}

function isClipped(element, x, y) {
  // The overflow of `html` and `body` is the window's.
  if (!element || element.matches("html, body")) return false;
  const { overflowX, overflowY, position, display } = getComputedStyle(element);
  if (overflowX + overflowY !== "visiblevisible" && !["inline", "contents"].includes(display)) {
    const box = element.getBoundingClientRect();
    if (overflowX !== "visible" && (x < box.left || x > box.right)) return true;
    if (overflowY !== "visible" && (y < box.top || y > box.bottom)) return true;
  }
  const loose = position === "absolute" || position === "fixed";
  const parent = element.parentElement ?? element.parentNode.host;
  return isClipped(loose ? element.offsetParent : parent, x, y);
}

// The browser tells this only inside the window, which is where bars and dialogs are.
function isCovered(element, x, y) {
  const root = element.getRootNode();
  if (root.builtIn) return isCovered(root.host, x, y);
  const stack = root.elementsFromPoint(x, y);
  const isOpaque = (other) => getComputedStyle(other).backgroundColor.startsWith("rgb(") ||
    (other.localName === "img" && element.localName === "img");
  return stack.slice(0, Math.max(0, stack.indexOf(element)))
    .some((other) => !element.contains(other) && isOpaque(other) && isShown(other));
}

// For each trial, which of the chosen elements are painted differently, and in what part.
function repainted(base, trials, chosen) {
  const read = (style, names) => names.map((each) => style[each]).join();
  const parts = [...Object.keys(PAINT), "extra"];
  const paint = (texts) => (apply(texts), chosen.flatMap((index) => {
    const { element, style, extra } = elements[index];
    const shapes = [...element.querySelectorAll(":scope:is(svg) *")].slice(0, 8);
    const inside = [...extra, ...shapes.map((shape) => getComputedStyle(shape))];
    const size = element.matches(PICTURES) ? style.width + style.height : "";
    return [...Object.values(PAINT).map((names) => read(style, names)),
      size + inside.map((each) => read(each, PSEUDO_PAINT)).join()];
  }));
  const before = paint(base);
  return trials.map((texts) => paint(texts).flatMap((now, n) =>
    now === before[n] ? [] : [[chosen[Math.floor(n / parts.length)], parts[n % parts.length]]]));
}

Object.assign(__solpi, { survey, outlines, layouts, hidden, repainted });
