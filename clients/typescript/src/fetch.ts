import { type Context, contextHeaders } from "./context.js";

/** The platform's `fetch`, which also fits the `fetch` option of the official SDK's transports. */
export type Fetch = (input: string | URL | Request, init?: RequestInit) => Promise<Response>;

/**
 * A fetch that adds the context which `current` gives at the time of each request, if that is for the gateway's URL,
 * such as `https://mcp.example.com/mcp`, or a path below it. Other requests pass unchanged.
 */
export function contextFetch(gateway: string | URL, current: () => Context | undefined, base?: Fetch): Fetch {
  const home = resolve(gateway);
  if (home.protocol !== "https:" && home.protocol !== "http:") {
    throw new TypeError("give the gateway's whole URL, such as https://mcp.example.com/mcp");
  }
  return async (input, init) => {
    const send = base ?? fetch;
    const request = typeof input === "object" && "url" in input ? input : undefined;
    const context = current();
    if (!context || !place(resolve(request?.url ?? String(input))).startsWith(place(home))) return send(input, init);

    const headers = new Headers(init?.headers ?? request?.headers);
    for (const [name, value] of Object.entries(contextHeaders(context))) headers.set(name, value);
    // Left to follow a redirect, fetch would take the headers to any host.
    const redirect = (init?.redirect ?? request?.redirect) === "error" ? "error" : "manual";
    return send(input, { ...init, headers, redirect });
  };
}

// As fetch itself does: in a page, a URL may be relative.
function resolve(url: string | URL): URL {
  return new URL(new Request(url).url);
}

function place(url: URL): string {
  return url.origin + url.pathname.replace(/\/?$/, "/");
}
