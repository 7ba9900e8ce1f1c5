// Signs claims as a provider would, with a new key: node token.js ALG CLAIMS

import { constants, generateKeyPairSync, sign } from "node:crypto";

const [alg, claims] = process.argv.slice(2);
const pair = alg === "ES256" ? generateKeyPairSync("ec", { namedCurve: "P-256" }) : generateKeyPairSync("rsa", { modulusLength: 2048 });
const options = { ES256: { dsaEncoding: "ieee-p1363" }, PS256: { padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: 32 } }[alg];
const message = [JSON.stringify({ alg }), claims].map((part) => Buffer.from(part).toString("base64url")).join(".");
const signature = sign("sha256", Buffer.from(message), { key: pair.privateKey, ...options }).toString("base64url");
console.log(JSON.stringify({ token: `${message}.${signature}`, key: { ...pair.publicKey.export({ format: "jwk" }), kid: "1" } }));
