/** How the gateway treats a missing field. */
export type Mode = "strict" | "adaptive" | "none";

/** A field's value. `null` and `undefined` count as absent. */
export type Value = string | number | boolean | null | undefined | readonly Value[] | { readonly [name: string]: Value };

/** What an agent says of its task. */
export interface Context {
  /** Names the task, in 1 to 128 visible ASCII characters. The gateway pins the fields under it. */
  readonly id?: string | undefined;
  readonly mode?: Mode | undefined;
  readonly fields?: { readonly [name: string]: Value } | undefined;
}

/** The headers that carry a context. Throws a TypeError if it cannot be sent as it is. */
export function contextHeaders({ id, mode, fields = {} }: Context): Record<string, string> {
  const headers: Record<string, string> = {};
  if (id !== undefined) {
    if (!/^[!-~]{1,128}$/.test(id)) throw new TypeError("a context id is 1 to 128 visible ASCII characters, with no spaces");
    headers["X-MCP-Context-ID"] = id;
  }
  if (mode !== undefined) headers["X-MCP-Context-Mode"] = mode;
  const json = JSON.stringify(fields, finite);
  if (json !== "{}") headers["X-MCP-Context"] = encodeURIComponent(json);
  return headers;
}

// JSON would write null, for which the gateway might fill in a default.
function finite(name: string, value: unknown): unknown {
  if (typeof value === "number" && !Number.isFinite(value)) throw new TypeError(`the context's ${name} is ${value}; give a finite number`);
  return value;
}
