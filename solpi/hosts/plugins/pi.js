
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";

const ioOf = (ctx) => ({
  signal: ctx.signal,
  async open([program, ...args], env) {
    const options = { env: { ...process.env, ...env }, stdio: ["pipe", "pipe", "ignore"] };
    const child = spawn(program, args, options);
    await once(child, "spawn");
    child.stdin.on("error", () => {}); // The next read finds out.
    return { child, chunks: child.stdout.setEncoding("utf8")[Symbol.asyncIterator]() };
  },
  send: ({ child }, text) => child.stdin.write(text),
  read: async ({ chunks }) => (await chunks.next()).value,
  close: async ({ child }) => child.kill(),
  timer: (ms, then) => clearTimeout.bind(null, setTimeout(then, ms)),
  file: (path) => readFile(path, "utf8"),
  tell: (text) => (ctx.hasUI ? ctx.ui.notify(text, "warning") : console.error(text)),
  confirm: (question) => ctx.hasUI && ctx.ui.confirm("solpi", question),
  where: () => ({ cwd: ctx.cwd, session: ctx.sessionManager.getSessionId(), model: ctx.model?.id ?? "" }),
});

// Pi stores a `!` line as it ran, with no event for it, so it is guarded each time that it is sent.
const maskedLines = new Map();
async function guardShellLines(io, messages) {
  for (const message of messages.filter((each) => each?.role === "bashExecution")) {
    const key = JSON.stringify([message.command, message.output]);
    const safe = maskedLines.get(key) ?? {
      command: await guardedText(io, message.command, true),
      output: await guardedText(io, message.output, false),
    };
    if (!link.down) maskedLines.set(key, safe);
    messages[messages.indexOf(message)] = { ...message, ...safe };
  }
  return messages;
}

export default function (pi) {
  const on = (name, handler) => pi.on(name, (event, ctx) => handler(ioOf(ctx), event));
  const callOf = (e) => ({ id: e.toolCallId, name: e.toolName, input: e.input });
  const open = new Set();
  let registered = false;
  let settings = {}; // They are still needed if solpi goes down after a rewrite.

  on("input", () => void (link.down = false));
  on("before_agent_start", async (io, event) => {
    const { prompt, tool } = (await ask(io, "setup")) ?? {};
    if (prompt) event.systemPromptOptions.sections.solpi = prompt;
    if (tool && !registered) {
      const execute = async (id, args, signal, onUpdate, ctx) => {
        const answer = (await ask(ioOf(ctx), "recall", () => ({ args }))) ?? fail("solpi is down");
        return answer.failure ? fail(answer.failure) : { content: answer.content, details: {} };
      };
      pi.registerTool({ ...tool, label: "Recall", parameters: tool.schema, execute });
      registered = true;
    }
    const { content } = (await ask(io, "message")) ?? {};
    return content?.length ? { message: { customType: "solpi", content, display: true } } : {};
  });
  on("message_end", async (io, { message }) => {
    if (message.role === "user" && Array.isArray(message.content)) {
      const content = [];
      for (const b of message.content) content.push(b.text ? { ...b, text: await guardedText(io, b.text, true) } : b);
      return { message: { ...message, content } };
    }
    if (message.role !== "assistant") return undefined;
    open.clear();
    for (const block of message.content) if (block.type === "toolCall") open.add(block.id);
    await ask(io, "usage", () => ({ usage: message.usage }));
  });
  on("tool_call", async (io, event) => {
    const reason = await refusal(io, callOf(event), false);
    return reason ? { block: true, reason } : undefined;
  });
  on("tool_execution_end", (io, event) => void open.delete(event.toolCallId));
  on("tool_result", async (io, event) => {
    if (event.parentToolCallId) return undefined; // A script reads it, and not the model.
    open.delete(event.toolCallId);
    const { content, isError: failed } = event;
    const safe = await shown(io, { call: callOf(event), content, failed, last: !open.size });
    return JSON.stringify(safe) === JSON.stringify(content) ? undefined : { content: safe };
  });
  on("context", async (io, { messages }) => {
    const answer = await history(io, await guardShellLines(io, messages), { then: "rewrite" });
    return { messages: answer?.messages ?? messages };
  });
  pi.on("before_provider_request", async ({ payload }, ctx) => {
    if (ctx.model?.api !== "anthropic-messages") return undefined;
    const { model, thinking, betas } = payload;
    settings = (await ask(ioOf(ctx), "settings", () => ({ body: { model, thinking, betas } }))) ?? settings;
    return { ...payload, ...settings };
  });
  on("session_before_compact", async (io, { preparation }) => {
    await guardShellLines(io, preparation.messagesToSummarize);
    await guardShellLines(io, preparation.turnPrefixMessages);
  });
  on("session_before_tree", async (io, { preparation: { entriesToSummarize: entries } }) => {
    const messages = await guardShellLines(io, entries.map((entry) => entry.message));
    messages.forEach((message, n) => message && (entries[n] = { ...entries[n], message }));
  });
  on("cache_warming_decision", async (io, { action }) => void (action === "warm" && (await ask(io, "ping"))));
  on("session_shutdown", async () => {
    await link.queue;
    link.child?.child.stdin.end();
    link.child = null;
  });
}
