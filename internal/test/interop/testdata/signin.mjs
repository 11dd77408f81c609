// The SDK's OAuth client, with a user who fills in oidc-provider's pages.
// Run by itself with {issuer, resource, user, name}, it prints the tokens that a new client gets.
import * as v1 from "@modelcontextprotocol/sdk/client/auth.js";

// newProvider keeps what the SDK asks it to. After a sign-in, its callback holds the redirect's parameters.
export function newProvider(user, name) {
  const kept = {};
  const redirectUrl = "https://chat.example.test/callback"; // never fetched
  const provider = {
    redirectUrl,
    clientMetadata: { client_name: name, redirect_uris: [redirectUrl], token_endpoint_auth_method: "none" },
    async redirectToAuthorization(url) {
      provider.callback = await browse(url, user, redirectUrl);
    },
  };
  for (const what of ["ClientInformation", "Tokens", "CodeVerifier", "DiscoveryState"]) {
    provider[`save${what}`] = (value) => void (kept[what] = value);
    provider[what[0].toLowerCase() + what.slice(1)] = () => kept[what];
  }
  return provider;
}

// browse follows redirects and submits forms, until it is sent back to the client.
async function browse(url, user, redirectUrl) {
  const cookies = new Map();
  for (let form; !url.href.startsWith(redirectUrl); ) {
    const cookie = [...cookies.values()].join("; ");
    const reply = await fetch(url, { redirect: "manual", method: form ? "POST" : "GET", body: form, headers: { cookie } });
    for (const set of reply.headers.getSetCookie()) cookies.set(set.split("=")[0], set.split(";")[0]);
    const page = await reply.text();
    if (reply.status >= 400) throw new Error(page);
    const prompt = page.match(/name="prompt" value="(\w+)"/)?.[1];
    form = prompt && new URLSearchParams({ prompt, login: user, password: "any" });
    url = new URL(reply.headers.get("location") ?? url, url);
  }
  if (url.searchParams.has("error")) throw new Error(url.search);
  return url.searchParams;
}

if (import.meta.main) {
  const { issuer, resource, user, name } = JSON.parse(process.argv[2]);
  const { clientMetadata, redirectUrl: redirectUri } = newProvider(user, name);
  const metadata = await v1.discoverAuthorizationServerMetadata(issuer);
  const clientInformation = await v1.registerClient(issuer, { metadata, clientMetadata });
  const common = { metadata, clientInformation, resource: new URL(resource) };
  const { authorizationUrl, codeVerifier } = await v1.startAuthorization(issuer, { ...common, redirectUrl: redirectUri, scope: "openid lab" });
  const authorizationCode = (await browse(authorizationUrl, user, redirectUri)).get("code");
  console.log(JSON.stringify(await v1.exchangeAuthorization(issuer, { ...common, authorizationCode, codeVerifier, redirectUri })));
}
