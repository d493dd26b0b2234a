// Stands in for Slack's Web API, and prints each request that reaches it.
import { createServer } from "node:http";
import { text } from "node:stream/consumers";

let posted = 0;

function answer(token, args) {
  if (token !== process.env.SLACK_BOT_TOKEN) return { ok: false, error: "invalid_auth" };
  if (args.get("channel") === "C0GONE") return { ok: false, error: "channel_not_found" };
  return { ok: true, channel: args.get("channel"), ts: `1700000000.00000${++posted}` };
}

createServer(async (request, response) => {
  const body = await text(request);
  console.log(request.method, request.url, body);
  const args = new URLSearchParams(body);
  const token = args.get("token") ?? request.headers.authorization?.replace("Bearer ", "");
  response.setHeader("Content-Type", "application/json");
  response.end(JSON.stringify(answer(token, args)));
}).listen(new URL(process.env.SLACK_URL).port, "127.0.0.1");
