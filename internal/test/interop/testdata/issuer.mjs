// Runs oidc-provider over TLS, with open registration and its own sign-in pages.
// Its argument is JSON: {issuer, format, cert, key, client, secret}. The tokens of a client named "brief" last a second.
import { generateKeyPairSync } from "node:crypto";
import { createServer } from "node:https";
import Provider from "oidc-provider";

const { issuer, format, cert, key, client, secret } = JSON.parse(process.argv[2]);
const provider = new Provider(issuer, {
  jwks: { keys: [generateKeyPairSync("rsa", { modulusLength: 2048 }).privateKey.export({ format: "jwk" })] },
  clients: [{ client_id: client, client_secret: secret, grant_types: [], response_types: [], redirect_uris: [] }],
  scopes: ["openid", "offline_access", "lab"],
  ttl: { AccessToken: (_, __, { clientName }) => (clientName === "brief" ? 1 : 3600) },
  features: {
    registration: { enabled: true },
    introspection: { enabled: true, allowedPolicy: (_, caller) => caller.clientId === client },
    resourceIndicators: {
      useGrantedResource: () => true,
      getResourceServerInfo: (_, audience) => ({ audience, scope: "lab", accessTokenFormat: format }),
    },
  },
});
const { hostname, port } = new URL(issuer);
createServer({ cert, key }, provider.callback()).listen(port, hostname, () => console.log("listening"));
