// The upstream: it takes any refund, and prints it.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

createServer(async (request, response) => {
  const refund = await text(request);
  console.log(`shop: ${request.method} ${request.url} ${refund}`);
  response.writeHead(201, { "Content-Type": "application/json" }).end(refund);
}).listen(9000, "127.0.0.1");
