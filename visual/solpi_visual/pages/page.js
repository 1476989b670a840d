// These scripts run inside the page, in one scope. Every decision is made in Python.
// This one brings the page to rest, and walks through it.
const PICTURES = "img, svg, canvas, video, iframe, object, embed";
const own = Object.assign(new CSSStyleSheet(), { isOurs: true });
const shadows = new Map(); // By host.

// Scripts cannot reach a closed root, or the one in which the browser draws a field's text.
function adopt(root, builtIn) {
  shadows.set(root.host, Object.assign(root, { builtIn }));
  if (!builtIn && root.ownerDocument === document) root.adoptedStyleSheets.push(own);
}

const inner = (element) =>
  element.matches(PICTURES) ? element.contentDocument : shadows.get(element);

// Every element, in the order of the document, through shadow roots and the site's own frames.
function* descendants(parent) {
  for (const element of parent?.children ?? []) {
    yield element;
    if (element.localName === "svg") continue;
    yield* descendants(inner(element));
    yield* descendants(element);
  }
}

// The page's own trees, each of which has its own styles.
const scopes = () =>
  [document, ...[...descendants(document)].map(inner)].filter((root) => root && !root.builtIn);

function name(element) {
  const root = element.getRootNode();
  if (root.builtIn) return name(root.host);
  const classes = [...element.classList].slice(0, 2).map((each) => `.${each}`).join("");
  return element.localName + (element.id ? `#${element.id}` : classes);
}

async function settle() {
  own.replaceSync("*,::before,::after { transition: none !important; caret-color: transparent }");
  document.adoptedStyleSheets.push(own);
  const images = [...document.images].map((image) => ((image.loading = "eager"), image.decode()));
  const patience = new Promise((done) => setTimeout(done, 5000));
  await Promise.race([Promise.allSettled([...images, otherWeights()]), patience]);
  for (const video of document.querySelectorAll("video")) video.pause(), (video.currentTime = 0);
  for (const animation of document.getAnimations()) {
    const ends = Number.isFinite(animation.effect.getComputedTiming().endTime);
    if (ends && animation.playbackRate) animation.finish();
    else animation.cancel();
  }
  scrollTo({ top: 0, left: 0, behavior: "instant" });
}

// Load the other faces of each family in use, so that they can be tried with no network.
async function otherWeights() {
  const faces = [...(await document.fonts.ready)];
  const used = new Set(faces.filter((f) => f.status === "loaded").map((f) => f.family));
  const text = [...new Set(document.body?.textContent)].join("");
  const load = ({ style, weight, family }) =>
    document.fonts.load(
      `${style} ${weight.split(" ")[0]} 1em "${family.replaceAll('"', "")}"`, text);
  await Promise.allSettled(faces.filter((f) => used.has(f.family)).map(load));
}

function hintText(hinted) {
  if (hinted) own.cssRules.length > 1 && own.deleteRule(1);
  else own.insertRule("* { text-rendering: geometricPrecision !important }", 1);
}

const height = () =>
  Math.max(document.documentElement.scrollHeight, document.body?.scrollHeight ?? 0);

globalThis.__solpi = { adopt, settle, hintText, height };
