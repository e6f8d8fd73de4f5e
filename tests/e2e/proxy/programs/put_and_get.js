// usage: node put_and_get.js FILE URL...
// Uploads the file to each URL, downloads it again, and prints the protocol and the SHA-256 of what came back.
const {createHash} = require("crypto"), {once} = require("events"), {buffer} = require("stream/consumers");
const fs = require("fs"), http = require("http"), http2 = require("http2"), tls = require("tls");

async function putAndGet(file, url) {
  const tunnel = http.request(process.env.HTTPS_PROXY, {method: "CONNECT", path: url.host}).end();
  const [, socket] = await once(tunnel, "connect");
  const secured = tls.connect({socket, servername: url.hostname, ALPNProtocols: ["h2", "http/1.1"]});
  await once(secured, "secureConnect");
  const session = http2.connect(url.origin, {createConnection: () => secured});
  await buffer(session.request({":method": "PUT", ":path": url.pathname}).end(fs.readFileSync(file)));
  const body = await buffer(session.request({":path": url.pathname}));
  console.log(secured.alpnProtocol, createHash("sha256").update(body).digest("hex"));
  session.close();
}

(async () => {
  for (const url of process.argv.slice(3)) await putAndGet(process.argv[2], new URL(url));
})();
