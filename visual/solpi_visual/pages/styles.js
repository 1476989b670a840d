// Find the page's rules, and try other texts for them.
const rules = []; // [its style in each copy of its sheet, its first text]
let sheets = [], applied = {};

function* withImports(sheet) {
  try {
    for (const rule of sheet.cssRules) if (rule.styleSheet) yield* withImports(rule.styleSheet);
    if (!sheet.isOurs) yield sheet;
  } catch {} // Another site's sheet cannot be read, and is not the user's to change.
}

const textOf = (sheet) =>
  sheet.ownerNode?.textContent || [...sheet.cssRules].map((rule) => rule.cssText).join("\n");

function styles() {
  const found = scopes().flatMap((scope) => [...scope.styleSheets, ...scope.adoptedStyleSheets]
    .flatMap((sheet) => [...withImports(sheet)].map((each) => ({ sheet: each, scope }))));
  // Each instance of a component has a copy of its sheet, and an edit changes them all.
  const source = ({ sheet, scope }) => sheet.href ?? (scope === document ? sheet : textOf(sheet));
  sheets = [...Map.groupBy(found, source).values()];
  const origin = (s) => s.ownerNode?.dataset?.viteDevId ?? ""; // Vite names the source file.
  const inline = scopes().flatMap((scope) => [...scope.querySelectorAll("[style]")]);
  return {
    sheets: sheets.map(([{ sheet: s }]) => (s.href ? [s.href, ""] : [origin(s), textOf(s)])),
    inline: inline.map((e) => [name(e), e.getAttribute("style"), keep([e.style])]),
  };
}

const keep = (copies) => rules.push([copies]) - 1;

// A rule is put back from its source, since `cssText` loses a shorthand that has a variable.
const define = (texts) => Object.entries(texts).forEach(([n, text]) => (rules[n][1] = text));

function* styleRules(parent, scope, outer = ":root", active = true) {
  const view = (scope.ownerDocument ?? scope).defaultView;
  for (const rule of parent.cssRules ?? []) {
    const selector = rule.selectorText?.replaceAll("&", `:is(${outer})`);
    const on = active && (!rule.media || view.matchMedia(rule.media.mediaText).matches);
    if (rule.type === CSSRule.STYLE_RULE) yield { rule, used: on && isUsed(selector, scope) };
    yield* styleRules(rule, scope, selector ?? outer, on);
  }
}

function isUsed(selector, scope) {
  if (scope.host && selector.includes(":host")) return true;
  try {
    return !!scope.querySelector(selector.replace(/::[\w-]+(\([^)]*\))?/g, ":is(*)"));
  } catch {
    return true;
  }
}

// For each selector in a sheet's source, the number of its rule if that applies to the page.
function pair(index, selectors) {
  const parsed = sheets[index].map(({ sheet, scope }) =>
    Map.groupBy(styleRules(sheet, scope), ({ rule }) => rule.selectorText));
  const scratch = new CSSStyleSheet();
  return selectors.map((selector) => {
    scratch.replaceSync(`${selector} {}`);
    const normal = scratch.cssRules[0]?.selectorText;
    const copies = parsed.flatMap((copy) => copy.get(normal)?.shift() ?? []);
    if (copies.some(({ used }) => used)) return keep(copies.map(({ rule }) => rule.style));
    // Each trial indexes the whole sheet again, so without idle rules it is three times faster.
    for (const { rule } of copies) rule.style.cssText = "";
    return null;
  });
}

function apply(texts) {
  for (const number in { ...applied, ...texts }) {
    const [copies, first] = rules[number];
    if (applied[number] === texts[number]) continue;
    for (const style of copies) style.cssText = texts[number] ?? first;
  }
  applied = texts;
}

async function show(texts) {
  apply(texts);
  document.body?.offsetHeight; // A new weight starts to load its font only at layout.
  await document.fonts.ready;
}

Object.assign(__solpi, { styles, pair, define, show });
