// Runs the whole job with the TypeScript SDK, and prints what it was given.
// Its argument is JSON: {major, command, args} for stdio, or {major, url, bearer}.
import assert from "node:assert/strict";

const { major, command, args, url, bearer } = JSON.parse(process.argv[2]);
const modules = {
  1: ["sdk/client/index.js", "sdk/client/stdio.js", "sdk/client/streamableHttp.js"],
  2: ["client", "client/stdio"],
}[major];
const sdk = Object.assign({}, ...(await Promise.all(modules.map((m) => import(`@modelcontextprotocol/${m}`)))));

const client = new sdk.Client({ name: "job", version: "1" }, major === 2 ? { versionNegotiation: { mode: "auto" } } : {});
await client.connect(
  url
    ? new sdk.StreamableHTTPClientTransport(new URL(url), { requestInit: { headers: { Authorization: `Bearer ${bearer}` } } })
    : new sdk.StdioClientTransport({ command, args }),
);
if (major === 2) assert.equal(client.getNegotiatedProtocolVersion(), "2026-07-28");

async function call(name, input = {}) {
  const result = await client.callTool({ name, arguments: input });
  assert.ok(!result.isError, `${name}: ${result.content[0].text}`);
  assert.deepEqual(JSON.parse(result.content[0].text), result.structuredContent);
  return result.structuredContent;
}

const { tools } = await client.listTools();
assert.ok(tools.some((tool) => tool.name === "read_artifact"));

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
