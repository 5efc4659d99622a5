import { AsyncLocalStorage } from "node:async_hooks";
import type { Context } from "./context.js";
import { contextFetch, type Fetch } from "./fetch.js";

export * from "./browser.js";

const storage = new AsyncLocalStorage<Context>();

/**
 * Runs `work`, and all that it awaits or starts, under a copy of `context`. What that leaves out is inherited from the
 * `withContext` around it, field by field.
 */
export function withContext<Result>(context: Context, work: () => Result): Result {
  const outer = storage.getStore();
  const fields = { ...outer?.fields, ...structuredClone(context.fields) };
  return storage.run({ id: context.id ?? outer?.id, mode: context.mode ?? outer?.mode, fields }, work);
}

/** A fetch that sends the context of the `withContext` around each request, to the gateway and nowhere else. */
export function gatewayFetch(gateway: string | URL, base?: Fetch): Fetch {
  return contextFetch(gateway, () => storage.getStore(), base);
}
