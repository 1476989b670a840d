// One warm solpi process, asked one thing at a time. An answer is undefined while it is down.
// `io` has the agent's own ways to open, send, read, close, set a timer, read a file and tell.
const WITHHELD = "[solpi: withheld, because a guard could not run]";
const link = { child: null, down: false, guarded: null, seconds: 60, sent: [], queue: null };
const spelled = new WeakMap();

function ask(io, event, fields = () => ({})) {
  return (link.queue = Promise.resolve(link.queue).then(async () => {
    if (link.down) return undefined;
    const cancels = [];
    const late = new Promise((_, reject) => {
      const stop = (ms, reason) => cancels.push(io.timer(ms, () => reject(new Error(reason))));
      const interrupt = () => stop(1000, "it was interrupted");
      stop(link.seconds * 1000, "it did not answer in time");
      io.signal?.addEventListener("abort", interrupt);
      cancels.push(() => io.signal?.removeEventListener("abort", interrupt));
    });
    const where = await io.where();
    const attempt = () => exchange(io, event, where, fields);
    // A process that ended while it was idle is found out only now.
    const wasIdle = link.child;
    const again = (error) =>
      wasIdle && link.child && !error.answered ? restart(io).then(attempt) : fail(error.message);
    try {
      return await Promise.race([attempt().catch(again), late]);
    } catch (error) {
      await giveUp(io, where.cwd, error);
    } finally {
      for (const cancel of cancels) cancel();
    }
  }));
}

async function exchange(io, event, where, fields) {
  if (!link.child || link.session !== where.session) link.sent = [];
  link.child ??= await io.open(SOLPI.argv, SOLPI.env);
  link.session = where.session;
  const child = link.child;
  await io.send(child, JSON.stringify({ event, where, ...fields() }) + "\n");
  let line = "";
  while (!line.endsWith("\n")) line += (await io.read(child)) ?? fail("its process ended");
  const { tell, error, guarded, seconds, ...answer } = JSON.parse(line);
  Object.assign(link, { guarded: guarded ?? link.guarded, seconds: seconds ?? link.seconds });
  for (const text of tell) io.tell(`solpi: ${text}`);
  if (error) throw Object.assign(new Error(error), { answered: true });
  return answer;
}

function fail(reason) {
  throw new Error(reason);
}

async function restart(io) {
  const child = link.child;
  link.child = null;
  if (child) await io.close(child).catch(() => {});
}

// Until the user's next message, which tries again.
async function giveUp(io, cwd, error) {
  await restart(io);
  const folders = await io.file(SOLPI.guarded).then(JSON.parse).catch(() => []);
  const guarded = link.guarded ?? folders.some((folder) => `${cwd}/`.startsWith(folder));
  Object.assign(link, { down: true, guarded });
  const outcome = guarded ? "a guard cannot run, so calls, results and messages are withheld" : "going on without it";
  io.tell(`solpi is not working (${error.message}); ${outcome}. See \`solpi doctor\`.`);
}

// The reason for which a call may not run, if there is one.
async function refusal(io, call, sub_agent, approved = []) {
  const answer = await ask(io, "call", () => ({ call, sub_agent, approved }));
  if (!answer) return link.guarded ? WITHHELD : null;
  const lifted = answer.deny && answer.ask && (await io.confirm(`Allow this? ${answer.ask}`));
  return lifted ? refusal(io, call, sub_agent, [...approved, answer.ask]) : answer.deny;
}

async function shown(io, fields) {
  const answer = await ask(io, "result", () => fields);
  return answer?.content ?? (link.guarded ? [{ type: "text", text: WITHHELD }] : fields.content);
}

async function guardedText(io, text, from_user) {
  if (link.guarded === false) return text;
  const answer = await ask(io, "guard", () => ({ text, from_user }));
  return answer?.text ?? (link.guarded ? WITHHELD : text);
}

// Only the messages that have changed since the last time are sent.
async function history(io, messages, more) {
  for (const each of messages) if (!spelled.has(each)) spelled.set(each, JSON.stringify(each));
  const texts = messages.map((each) => spelled.get(each));
  const answer = await ask(io, "history", () => {
    const changed = texts.findIndex((text, n) => text !== link.sent[n]);
    const same = changed < 0 ? texts.length : changed;
    link.sent = texts;
    return { same, rest: messages.slice(same), ...more };
  });
  const own = (each) => (typeof each === "number" ? messages[each] : each);
  return answer && { ...answer, messages: answer.messages?.map(own) };
}
