// One warm solpi process, asked one thing at a time. An answer is undefined while it is down.
// `io` has the agent's own ways to open, send, read, close, set a timer, read a file and tell.
const WITHHELD = "[solpi: withheld, because a guard could not run]";
const link = { child: null, down: false, guarded: null, seconds: 60, sent: [], queue: null };
const spelled = new WeakMap();

function ask(io, event, fields = () => ({})) {
  return (link.queue = Promise.resolve(link.queue).then(async () => {
    if (link.down) return undefined;
    let cancel;
    const late = new Promise((_, reject) => {
      cancel = io.timer(link.seconds * 1000, () => reject(new Error("it did not answer in time")));
    });
    const where = await io.where();
    try {
      return await Promise.race([exchange(io, event, where, fields), late]);
    } catch (error) {
      await giveUp(io, where.cwd, error);
    } finally {
      cancel();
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
  return error ? fail(error) : answer;
}

function fail(reason) {
  throw new Error(reason);
}

// Until the user's next message, which tries again.
async function giveUp(io, cwd, error) {
  if (link.child) await io.close(link.child).catch(() => {});
  const folders = await io.file(SOLPI.guarded).then(JSON.parse).catch(() => []);
  const guarded = link.guarded ?? folders.some((folder) => `${cwd}/`.startsWith(folder));
  Object.assign(link, { child: null, down: true, guarded });
  const outcome = guarded ? "a guard cannot run, so tools are withheld" : "going on without it";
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
async function history(io, messages, then) {
  const texts = messages.map((each) => spelled.get(each) ?? spelled.set(each, JSON.stringify(each)).get(each));
  const answer = await ask(io, "history", () => {
    const changed = texts.findIndex((text, n) => text !== link.sent[n]);
    const same = changed < 0 ? texts.length : changed;
    link.sent = texts;
    return { same, rest: messages.slice(same), then };
  });
  const own = (each) => (typeof each === "number" ? messages[each] : each);
  return answer && { ...answer, messages: answer.messages?.map(own) };
}
