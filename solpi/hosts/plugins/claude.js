
const OURS = "solpi"; // What follows /compact when the planner has asked for it.
const RECALL = "mcp__solpi-pipeline__obs_recall";
const open = new Map();
let handedBack = new Set(); // A rewrite's rows are appended anew, and must not be processed twice.
let prompt = "";
let place = null; // Looked up once a turn.
let known = null; // The rows that have been read in this turn.
let prompts = 0;
let idle = null;

function ioOf($, signal) {
  return {
    signal,
    open: async (argv, env) => (await $.process.open({ argv, env })).token,
    async send(token, text) {
      for (const piece of text.match(/[^]{1,500000}/gu)) await $.process.send({ token, text: piece });
    },
    async read(token) {
      const piece = await $.process.read({ token });
      return piece.stream === "stderr" ? "" : piece.text;
    },
    close: (token) => $.process.close({ token }),
    timer(ms, then) {
      const timer = $.clock.after(ms, then);
      return () => timer.cancel();
    },
    file: (path) => $.fs.read(path),
    tell: (text) => $.ui.log(text),
    confirm: (question) => $.ui.ask(question, ["No", "Yes"]).then((a) => a === "Yes", () => false),
    async where() {
      place ??= Promise.all([$.session.root(), $.session.id(), $.session.model()]);
      const [cwd, session, model] = await place;
      return { cwd, session, model };
    },
  };
}

// Each call's outcome is also in a row of its own.
const lean = ({ role, text, handle, toolUses, toolResults }) => ({
  role, text, handle,
  toolUses: toolUses.map(({ tool_use_id, tool, input }) => ({ tool_use_id, tool, input })),
  toolResults: toolResults?.map(({ tool_use_id, text, isError }) => ({ tool_use_id, text, isError })),
});

// Within a turn, only new rows are read. Without the id, those before a compaction would be listed.
async function rowsOf($) {
  const more = known && (await $.session.messages({ after: known.last }));
  if (more && !more.deny) {
    known = { rows: [...known.rows, ...more.map(lean)], last: more.at(-1)?.uuid ?? known.last };
    return known.rows;
  }
  const id = await $.session.id();
  const [all, newest] = await Promise.all([$.session.messages({ id }), $.session.messages({ last: 1 })]);
  const rows = all.deny ? [] : all.map(lean);
  known = newest[0] ? { rows, last: newest[0].uuid } : null;
  return rows;
}

// What came between two steps is in no row, such as the user's words or a skill. By the result before it.
async function asidesOf($, rows) {
  const own = new Map(rows.flatMap((row) => row.toolResults ?? []).map((r) => [r.tool_use_id, r.text]));
  const said = new Set(rows.map((row) => row.text.trim()));
  const asides = {};
  for (const { content } of await $.session.messages({ as: "api" })) {
    const results = Array.isArray(content) ? content.filter((b) => b.type === "tool_result") : [];
    if (!results.length) continue;
    const joined = results.map(({ tool_use_id, content = "" }) => {
      const whole = Array.isArray(content) ? content.map((b) => b.text ?? "").join("\n") : content;
      const start = whole.indexOf("<system-reminder>", (own.get(tool_use_id) ?? "").trim().length);
      return { type: "text", text: start < 0 ? "" : whole.slice(start) };
    });
    const others = content.filter((b) => b.type !== "tool_result");
    const blocks = [...joined, ...others].filter((b) => b.text !== "" && !said.has(b.text?.trim()));
    if (blocks.length) asides[results.at(-1).tool_use_id] = blocks;
  }
  return asides;
}

async function rewrite($, e) {
  const given = e.messages.map(lean);
  const more = { then: "rewrite", asides: await asidesOf($, given) };
  const { messages } = (await history(ioOf($), given, more)) ?? { messages: given };
  if (messages.every((row, n) => row === given[n])) return { skip: "solpi has nothing to fold" };
  handedBack = new Set(messages.flatMap((row) => row.toolResults?.map((r) => r.tool_use_id) ?? row.text));
  // Thinking is bound to the history before it, so each reply is built again without it.
  const rows = messages.map((row) => (row.role === "user" ? row : { ...row, handle: undefined }));
  return { messages: rows.filter((row) => row.role === "user" || row.text || row.toolUses.length) };
}

async function setUp($) {
  const setup = await ask(ioOf($), "setup");
  prompt = setup?.prompt ?? prompt;
  if (!setup?.tool) return;
  const { name, description, schema: inputSchema } = setup.tool;
  await $.tool.register({ name, description, inputSchema, isDeferred: false, isReadOnly: true });
}

async function kept(io, block, e) {
  if (handedBack.has(block.tool_use_id ?? block.text)) return block;
  if (block.type === "text") return { ...block, text: await guardedText(io, block.text, e.door === "prompt") };
  if (block.type !== "tool_result") return block;
  const id = block.tool_use_id;
  const call = open.get(id) ?? { id, name: "unknown", input: {} };
  const content = block.content ?? "";
  open.delete(id);
  const last = ![...open.values()].some((other) => other.agent === e.agentId);
  const fields = { call, content, failed: !!block.is_error, last, sub_agent: !!e.agentId };
  return { ...block, content: await shown(io, fields) };
}

// It asks again once the cache has expired, when a rewrite is free.
async function compactIfDue($, again) {
  known = null;
  const answer = await history(ioOf($), await rowsOf($), { then: "ask" });
  if (answer?.due) {
    // No hook may run a command itself. The wait puts it in the queue before the next prompt.
    $.clock.after(0, () => $.command.run({ command: "compact", args: OURS }));
    await $.clock.sleep(50);
  } else if (answer?.cold_after && again) {
    idle = $.clock.after(answer.cold_after * 1000 + 5000, () => compactIfDue($, false));
  }
}

export function register(on) {
  on("session.start", async ($, e, next) => {
    await setUp($);
    const started = await next(e);
    prompts = e.isInteractive ? 1 : 0;
    await compactIfDue($, false);
    return started;
  });
  on("prompt.compose", async ($, e, next) => {
    const { sections } = await next(e);
    return { sections: prompt ? [...sections, { id: "solpi", text: prompt, scope: "session" }] : sections };
  });
  on("prompt.submit", async ($, e, next) => {
    idle?.cancel();
    place = null;
    if (e.origin.kind !== "task-notification") prompts += 1;
    if (link.down) (link.down = false), await setUp($);
    return next(e);
  });
  on("session.append", async ($, e, next) => {
    const { role, content } = e.message;
    if (!role || !Array.isArray(content)) return next(e);
    if (role === "assistant") {
      for (const { type, id, name, input } of content)
        if (type === "tool_use" && !handedBack.has(id)) open.set(id, { id, name, input, agent: e.agentId });
      return next(e);
    }
    const [io, blocks] = [ioOf($, next.signal), []];
    for (const block of content) blocks.push(await kept(io, block, e));
    const isNewPrompt = e.door === "prompt" && !e.agentId && !handedBack.has(content[0]?.text);
    if (isNewPrompt) blocks.push(...((await ask(io, "message"))?.content ?? []));
    const same = JSON.stringify(blocks) === JSON.stringify(content);
    return next(same ? e : { ...e, message: { ...e.message, content: blocks } });
  }).catch(($, e, next) => {
    if (next.called || !link.guarded) return next(e);
    const hidden = (b) => (b.type === "tool_result" ? { ...b, content: WITHHELD } : { type: "text", text: WITHHELD });
    return next({ ...e, message: { ...e.message, content: e.message.content.map(hidden) } });
  });
  on("tool.call", async ($, e, next) => {
    const { tool: name, tool_use_id: id, agentId, requestMeta, ...input } = e;
    const deny = await refusal(ioOf($, next.signal), { id: id ?? "", name, input }, !!agentId);
    return deny ? { deny } : next(e);
  }).catch(($, e, next) => (next.called || !link.guarded ? next(e) : { deny: WITHHELD }));
  // It gives back only what the model was once allowed to see. A rule that denies it still holds.
  on("tool.check", { tool: RECALL }, async ($, e, next) => {
    const verdict = await next(e);
    return verdict.decision === "deny" ? verdict : { decision: "allow" };
  });
  on("tool.run", { tool: RECALL }, async ($, { handle, query, lines, page }) => {
    const answer = await ask(ioOf($), "recall", () => ({ args: { handle, query, lines, page } }));
    if (!answer || answer.failure) return { deny: answer?.failure ?? "solpi is down" };
    return { result: "Recalled.", content: answer.content };
  });
  on("turn.step", async function* ($, e, next) {
    if (e.agentId) return yield* next(e);
    handedBack.clear();
    if (!e.index) known = null;
    const followed = rowsOf($).then((rows) => history(ioOf($), rows)); // While the model thinks.
    const step = yield* next(e);
    await followed;
    if (step.usage) void ask(ioOf($), "usage", () => ({ usage: step.usage }));
    return step;
  });
  on("turn.complete", async ($, e, next) => {
    const done = await next(e);
    // A run with one prompt would print the compaction's result in place of the model's answer.
    if (!e.agentId && prompts > 1) await compactIfDue($, true);
    return done;
  });
  on("session.compact", async ($, e, next) => {
    const done = await (e.instructions === OURS ? rewrite($, e) : next(e));
    known = null;
    return done;
  }).catch(($, e, next) => (e.instructions === OURS ? { skip: "solpi failed" } : next(e)));
}
