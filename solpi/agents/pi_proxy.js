// Sends Pi's model requests through `proxy`, which solpi defines above this line.
//
// Only the finished request shows which server Pi's settings, logins and extensions have chosen,
// so that is where it is turned aside. Pi's own view of its providers stays as it is.

const APIS = ["anthropic-messages", "openai-responses", "azure-openai-responses", "openai-completions"];
const MODEL_PATH = /(?:(?<=\/v1)\/messages|\/responses|\/chat\/completions)(?:\/(?:count_tokens|compact))?$/;

// A thread keeps the history on the server, out of the pipeline's reach. Told this, Pi does without.
const NO_THREADS = { type: "error", error: { details: { error_code: "thread_unsupported_request" } } };

function throughProxy(fetch) {
  return async (input, init) => {
    const url = new URL(input.url ?? input, proxy.url);
    const path = MODEL_PATH.exec(url.pathname)?.[0];
    const isPost = (init?.method ?? input.method)?.toUpperCase() === "POST";
    // After a reload of the extensions, this function is wrapped in itself.
    if (!path || !isPost || url.origin === new URL(proxy.url).origin) return fetch(input, init);
    if (path === "/messages" && typeof init?.body === "string" && JSON.parse(init.body).thread) {
      return Response.json(NO_THREADS, { status: 400 });
    }
    const headers = new Headers(init?.headers ?? input.headers);
    headers.set(proxy.header, url.href);
    const target = `${proxy.url}/v1${path}${url.search}`;
    return fetch(input.url ? new Request(target, input) : target, { ...init, headers });
  };
}

function isRefused({ model, hasUI, ui }) {
  if (!model || APIS.includes(model.api)) return false;
  const message = `solpi: the proxy cannot read ${model.provider}/${model.id}, whose API is ${model.api}. Choose another model, or run Pi without the proxy.`;
  if (!hasUI) {
    console.error(message);
    process.exit(2);
  }
  ui.notify(message, "error");
  return true;
}

export default function (pi) {
  globalThis.fetch = throughProxy(globalThis.fetch);
  const refuse = (event, answer) => pi.on(event, (_, ctx) => (isRefused(ctx) ? answer(ctx) : undefined));
  refuse("session_start", () => undefined);
  refuse("input", () => ({ action: "handled" }));
  refuse("session_before_compact", () => ({ cancel: true }));
  refuse("session_before_tree", () => ({ cancel: true }));
  // The model may be changed in the middle of a run.
  refuse("before_provider_request", (ctx) => (ctx.abort(), {}));
}
