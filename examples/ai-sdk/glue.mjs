import { text } from "node:stream/consumers";
import { Webhook } from "standardwebhooks";

// Sends a tool call through the gateway, and returns what the model is to read. A hold is kept with its chat.
export async function send(chat, call) {
  const headers = { "Gateway-Token": process.env.GATEWAY_TOKEN, "Gateway-Session": chat.id, "Idempotency-Key": call.key, "Content-Type": "application/json" };
  const answer = await fetch(process.env.GATEWAY_URL + call.path, { method: "POST", headers, body: JSON.stringify(call.input) });
  if (answer.headers.get("Gateway-Error") === "approval_required") chat.held.set(answer.headers.get("Gateway-Call-Id"), call);
  return answer.headers.has("Gateway-Error") ? (await answer.json()).detail : answer.text();
}

// Takes a webhook, and throws if it is not signed. Once the chat is idle, it sends the held call again and gives the model a turn.
export async function wake(chats, request) {
  const { data } = new Webhook(process.env.WEBHOOK_SECRET).verify(await text(request), request.headers);
  chats.get(data.session)?.whenIdle(async (chat) => {
    const call = chat.held.get(data.call);
    if (chat.held.delete(data.call)) await chat.resume(call, await send(chat, call));
  });
}
