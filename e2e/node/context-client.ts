// Checks the installed @ctxgate/client, with the official clients, against a gateway whose tool `report` echoes its arguments.
// Usage: node context-client.ts GATEWAY_URL TOKEN ELSEWHERE_URL
// ELSEWHERE answers with the headers that it got, and redirects /mcp/moved to /outside.
import assert from "node:assert/strict";
import { setImmediate as nextTurn } from "node:timers/promises";
import { type Context, gatewayFetch, withContext } from "@ctxgate/client";
import * as v2 from "@modelcontextprotocol/client";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { SSEClientTransport } from "@modelcontextprotocol/sdk/client/sse.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";

const [gateway, token, elsewhere] = process.argv.slice(2);
const info = { name: "e2e", version: "1" };
const headers = { Authorization: `Bearer ${token}`, "Content-Type": "application/json" };
const options = { fetch: gatewayFetch(gateway), requestInit: { headers } };
const city = '北京 + 100% "é" 😀\n';

const [legacy, sse, modern] = [new Client(info), new Client(info), new v2.Client(info, { versionNegotiation: { mode: "auto" } })];
await legacy.connect(new StreamableHTTPClientTransport(new URL(gateway), options));
await sse.connect(new SSEClientTransport(new URL(`${gateway}/sse`), options));
await modern.connect(new v2.StreamableHTTPClientTransport(new URL(gateway), options));
for (const [name, client] of Object.entries({ legacy, sse, modern })) {
  await keepsTasksApart(name, client);
  await client.close();
}
await keepsARequestsOwnParts();
await tellsOnlyTheGateway();
await refusesWhatCannotBeSent();
console.log("passed");

async function keepsTasksApart(name: string, client: Client | v2.Client) {
  const call = () => client.callTool({ name: "report", arguments: {} });
  const applied = async () => {
    await nextTurn();
    const result = await call();
    const { context_id, mode } = result._meta?.context_provenance as { context_id: string; mode: string };
    return [context_id, mode, result.structuredContent];
  };
  const task = (year: number) => {
    const id = `${name}-${year}`;
    const fields = { fiscal_year: year, city };
    const sent = { tenant_id: "acme", ...fields };
    return withContext({ id, fields }, async () => {
      fields.fiscal_year = 0;
      assert.deepEqual(await applied(), [id, "strict", sent]);
      const inner = await withContext({ id: `${id}-inner`, mode: "adaptive", fields: { city: "Zürich" } }, applied);
      assert.deepEqual(inner, [`${id}-inner`, "adaptive", { ...sent, city: "Zürich", currency: "CNY" }]);
      assert.deepEqual(await applied(), [id, "strict", sent]);
    });
  };
  await Promise.all([2021, 2022, 2023, 2024, 2025].map(task));
  assert.match(JSON.stringify(await call()), /context_validation_failed/);
}

async function keepsARequestsOwnParts() {
  const request = new Request(`${gateway}/tools/report`, { method: "POST", headers, body: '{"arguments":{"fiscal_year":7}}' });
  const response = await withContext({ id: "rest" }, () => options.fetch(request));
  assert.equal(response.headers.get("X-MCP-Context-ID"), "rest");
  assert.match(await response.text(), /"fiscal_year":7/);
}

function tellsOnlyTheGateway() {
  return withContext({ id: "private", mode: "strict", fields: { city } }, async () => {
    const told = async (response: Promise<Response>) => /x-mcp-context/i.test(await (await response).text());
    const send = gatewayFetch(`${elsewhere}/mcp`);
    assert.equal(await told(send(`${elsewhere}/mcp/tools/a`)), true);
    assert.equal(await told(options.fetch(`${elsewhere}/mcp`)), false);
    for (const path of ["/", "/mcpx", "/mcp/../other", "/mcp/moved"]) assert.equal(await told(send(elsewhere + path)), false, path);
  });
}

async function refusesWhatCannotBeSent() {
  const unsendable: [Context, RegExp][] = [[{ id: "任务" }, /ASCII/], [{ id: "" }, /1 to 128/], [{ fields: { rate: NaN } }, /rate is NaN/]];
  for (const [context, cause] of unsendable) await assert.rejects(withContext(context, () => options.fetch(gateway)), cause);
  assert.throws(() => gatewayFetch("localhost:8080/mcp"), /whole URL/);
}
