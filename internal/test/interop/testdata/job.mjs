// Runs the whole job with the TypeScript SDK, and prints what it was given.
// Its argument is JSON: {major, command, args} for stdio, {major, url, bearer}, or {major, url, user} to sign in with OAuth.
import assert from "node:assert/strict";
import { setTimeout } from "node:timers/promises";
import { newProvider } from "./signin.mjs";

const { major, command, args, url, bearer, user } = JSON.parse(process.argv[2]);
const modules = {
  1: ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js"],
  2: ["client", "client/stdio"],
}[major];
const sdk = Object.assign({}, ...(await Promise.all(modules.map((m) => import(`@modelcontextprotocol/${m}`)))));

const newClient = () => new sdk.Client({ name: "job", version: "1" }, major === 2 ? { versionNegotiation: { mode: "auto" } } : {});
const options = user ? { authProvider: newProvider(user, "job") } : { requestInit: { headers: { Authorization: `Bearer ${bearer}` } } };
const newTransport = () => (url ? new sdk.StreamableHTTPClientTransport(new URL(url), options) : new sdk.StdioClientTransport({ command, args }));
if (user) {
  // From the 401 alone, the SDK finds the issuer, registers and sends the user there.
  const transport = newTransport();
  await assert.rejects(newClient().connect(transport), /Unauthorized/);
  const { callback } = options.authProvider;
  await transport.finishAuth(major === 2 ? callback : callback.get("code"));
}
const client = newClient();
await client.connect(newTransport());
if (major === 2) assert.equal(client.getNegotiatedProtocolVersion(), "2026-07-28");

async function call(name, input = {}) {
  const result = await client.callTool({ name, arguments: input });
  assert.ok(!result.isError, `${name}: ${result.content[0].text}`);
  assert.deepEqual(JSON.parse(result.content[0].text), result.structuredContent);
  return result.structuredContent;
}

const { tools } = await client.listTools();
assert.ok(tools.some((tool) => tool.name === "read_artifact"));

// A web client is refused until the operator admits it.
for (let result; user && (result = await client.callTool({ name: "get_access", arguments: {} })).isError; await setTimeout(100)) {
  assert.match(result.content[0].text, /^pairing_required: /);
}

const refused = await client.callTool({ name: "upload_bundle", arguments: {} });
assert.ok(refused.isError);
assert.match(refused.content[0].text, /^invalid_argument: /);

const [{ bundle_id }] = (await call("list_bundles")).bundles;
await call("upload_bundle", { bundle_id });
const parameters = [
  { name: "x", min: "2", max: "3" },
  { name: "y", min: 7, max: 7 },
];
const { experiment_id } = await call("submit_experiment", { bundle_id, name: "from TypeScript", parameters });
await call("start_experiment", { experiment_id });
assert.equal((await call("get_experiment", { experiment_id, wait_seconds: 40 })).status, "COMPLETED");

const { artifact_id } = await call("request_artifact", { experiment_id, kind: "results", reason: "to check the sums" });
assert.deepEqual(await call("read_artifact", { artifact_id }), { artifact_id, state: "held" });
console.error("held");

const page = await call("read_artifact", { artifact_id, wait_seconds: 40 });
assert.equal(page.state, "released");
process.stdout.write(page.content);
await client.close();
