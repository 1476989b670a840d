
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";

const ioOf = (ctx) => ({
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

export default function (pi) {
  const on = (name, handler) => pi.on(name, (event, ctx) => handler(ioOf(ctx), event));
  const callOf = (e) => ({ id: e.toolCallId, name: e.toolName, input: e.input });
  const open = new Set();
  let registered = false;

  on("input", async (io, { text, images }) => {
    link.down = false;
    const safe = await guardedText(io, text, true);
    return safe === text ? { action: "continue" } : { action: "transform", text: safe, images };
  });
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
    if (message.role !== "assistant") return;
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
    const answer = await history(io, messages, "rewrite");
    return answer && { messages: answer.messages };
  });
  on("cache_warming_decision", async (io, { action }) => void (action === "warm" && (await ask(io, "ping"))));
  on("session_shutdown", async () => {
    await link.queue;
    link.child?.child.stdin.end();
    link.child = null;
  });
}
