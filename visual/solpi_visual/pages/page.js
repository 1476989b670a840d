// Runs inside the page. It reads the layout and tries styles; every decision is made in Python.
globalThis.__solpi = (() => {
  const PICTURES = "img, svg, canvas, video, iframe, object, embed";
  const SIDES = ["Left", "Top", "Right", "Bottom"];
  const sides = (name) => SIDES.map((side) => `border${side}${name}`);
  const PAINT = {
    text: ["color", "fontSize", "fontWeight", "fontStyle", "letterSpacing", "textTransform",
      "textShadow", "textDecorationColor", "fill", "stroke", "strokeWidth"],
    fill: ["backgroundColor", "backgroundImage", "backgroundSize", "backgroundPosition", "opacity",
      "filter", "accentColor"],
    border: [...sides("Color"), ...sides("Width")],
    corner: ["borderRadius"],
    shadow: ["boxShadow"],
  };
  const PSEUDO_PAINT = [...Object.values(PAINT).flat(), "width", "height", "margin", "inset"];
  const own = new CSSStyleSheet();
  const rules = []; // [style, its first text]
  let sheets = [], elements = [], marks = [], applied = {};

  async function settle() {
    own.replaceSync("*, ::before, ::after { transition: none !important; caret-color: transparent }");
    document.adoptedStyleSheets = [...document.adoptedStyleSheets, own];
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
    const font = (f) => `${f.style} ${f.weight.split(" ")[0]} 1em "${f.family.replaceAll('"', "")}"`;
    await Promise.allSettled(faces.filter((f) => used.has(f.family)).map((f) => document.fonts.load(font(f), text)));
  }

  // Styles

  function* withImports(sheet) {
    try {
      for (const rule of sheet.cssRules) if (rule.styleSheet) yield* withImports(rule.styleSheet);
      if (sheet !== own) yield sheet;
    } catch {} // Another site's sheet cannot be read, and is not the user's to change.
  }

  function styles() {
    sheets = [...document.styleSheets, ...document.adoptedStyleSheets].flatMap((s) => [...withImports(s)]);
    const text = (s) => s.ownerNode?.textContent || [...s.cssRules].map((r) => r.cssText).join("\n");
    const inline = [...document.querySelectorAll("[style]")];
    return {
      sheets: sheets.map((sheet) => [sheet.href, sheet.href ? "" : text(sheet)]),
      inline: inline.map((e) => [name(e), e.getAttribute("style"), keep(e.style)]),
    };
  }

  const keep = (style) => rules.push([style]) - 1;

  // A rule is put back from its source, since `cssText` loses a shorthand that has a variable.
  const define = (texts) => Object.entries(texts).forEach(([n, text]) => (rules[n][1] = text));

  function* styleRules(parent, outer, active) {
    for (const rule of parent.cssRules ?? []) {
      const selector = rule.selectorText?.replaceAll("&", `:is(${outer})`);
      const on = active && (!rule.media || matchMedia(rule.media.mediaText).matches);
      if (rule instanceof CSSStyleRule) yield [rule, on && isUsed(selector)];
      yield* styleRules(rule, selector ?? outer, on);
    }
  }

  function isUsed(selector) {
    try {
      return !!document.querySelector(selector.replace(/::[\w-]+(\([^)]*\))?/g, ":is(*)"));
    } catch {
      return true;
    }
  }

  // For each selector in a sheet's source, the number of its rule if that applies to the page.
  function pair(index, selectors) {
    const parsed = Map.groupBy(styleRules(sheets[index], ":root", true), ([r]) => r.selectorText);
    const scratch = new CSSStyleSheet();
    return selectors.map((selector) => {
      scratch.replaceSync(`${selector} {}`);
      const [rule, used] = parsed.get(scratch.cssRules[0]?.selectorText)?.shift() ?? [];
      // Each trial indexes the whole sheet again, so without idle rules it is three times faster.
      if (rule && !used) rule.style.cssText = "";
      return used ? keep(rule.style) : null;
    });
  }

  function apply(texts) {
    for (const number in { ...applied, ...texts }) {
      const [style, first] = rules[number];
      if (applied[number] !== texts[number]) style.cssText = texts[number] ?? first;
    }
    applied = texts;
  }

  async function show(texts) {
    apply(texts);
    document.body?.offsetHeight; // A new weight starts to load its font only at layout.
    await document.fonts.ready;
  }

  function hintText(hinted) {
    if (hinted) own.cssRules.length > 1 && own.deleteRule(1);
    else own.insertRule("* { text-rendering: geometricPrecision !important }", 1);
  }

  // Layout

  function name(element) {
    const classes = [...element.classList].slice(0, 2).map((each) => `.${each}`).join("");
    return element.localName + (element.id ? `#${element.id}` : classes);
  }

  const pseudos = (element) => ["::before", "::after"]
    .map((which) => getComputedStyle(element, which))
    .filter((style) => style.content !== "none" && style.content !== "normal");

  // List what can be seen above `limit`: words, pictures, and boxes that are drawn.
  function survey(limit) {
    const listed = [];
    [elements, marks] = [[], []];
    const add = (kind, source, text = "") => {
      marks.push(source);
      listed.push([kind, elements.length - 1, text]);
    };
    for (const element of document.querySelectorAll("html, body, body *:not(svg *)")) {
      if (!element.checkVisibility({ opacityProperty: true, visibilityProperty: true })) continue;
      if (element.getBoundingClientRect().top > limit) continue;
      const style = getComputedStyle(element), extra = pseudos(element);
      if (element.placeholder) extra.push(getComputedStyle(element, "::placeholder"));
      elements.push({ element, style, extra });
      const icon = extra.length && !element.textContent.trim() && !element.children.length;
      add(element.matches(PICTURES) || (icon && !element.placeholder) ? "picture" : "box", element);
      for (const node of element.childNodes) {
        for (const word of node instanceof Text ? node.data.matchAll(/\S{1,14}/gu) : []) {
          const range = new Range();
          range.setStart(node, word.index);
          range.setEnd(node, word.index + word[0].length);
          add("word", range, word[0]);
        }
      }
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
        const mark = marks[index], box = mark.getClientRects()[0];
        if (box) numbers.set([box.left, box.top, box.right, box.bottom], at);
        if (box && mark instanceof HTMLElement) {
          const style = (mark.__solpi ??= getComputedStyle(mark));
          if (style.borderStyle !== "none") {
            numbers.set(sides("Width").map((side) => parseFloat(style[side])), at + 4);
          }
        }
        at += 8;
      }
    }
    const bytes = new Uint8Array(numbers.buffer), pieces = [];
    for (let n = 0; n < bytes.length; n += 8192) {
      pieces.push(String.fromCharCode.apply(null, bytes.subarray(n, n + 8192)));
    }
    return btoa(pieces.join(""));
  }

  // For each trial, which of the chosen elements are painted differently, and in what part.
  function repainted(base, trials, chosen) {
    const read = (style, names) => names.map((each) => style[each]).join();
    const parts = [...Object.keys(PAINT), "extra"];
    const paint = (texts) => (apply(texts), chosen.flatMap((index) => {
      const { element, style, extra } = elements[index];
      const inside = [...extra, ...[...element.querySelectorAll(":scope:is(svg) *")].slice(0, 8).map((e) => getComputedStyle(e))];
      const size = element.matches(PICTURES) ? style.width + style.height : "";
      return [...Object.values(PAINT).map((names) => read(style, names)),
        size + inside.map((each) => read(each, PSEUDO_PAINT)).join()];
    }));
    const before = paint(base);
    return trials.map((texts) => paint(texts).flatMap((now, n) =>
      now === before[n] ? [] : [[chosen[Math.floor(n / parts.length)], parts[n % parts.length]]]));
  }

  const height = () => Math.max(document.documentElement.scrollHeight, document.body?.scrollHeight ?? 0);

  return { settle, styles, pair, define, show, hintText, survey, outlines, layouts, repainted, height };
})();
