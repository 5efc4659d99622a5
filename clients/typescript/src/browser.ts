// The part that needs no AsyncLocalStorage. Here the caller says which context a fetch sends.
export { type Context, contextHeaders, type Mode, type Value } from "./context.js";
export { contextFetch, type Fetch } from "./fetch.js";
