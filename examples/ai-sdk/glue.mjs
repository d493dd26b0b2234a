import { Webhook } from "standardwebhooks";
const FINAL = ["approval_rejected", "approval_expired", "saga_closed", "denied", "result_not_kept"];
// Sends a tool call, and returns what the model is to read. A held call is kept until its answer is final.
export async function send(chat, call) {
  const headers = { ...call.options.headers, "Gateway-Session": chat.id, "Idempotency-Key": call.key };
  const reply = await fetch(call.url, { ...call.options, headers, body: JSON.stringify(call.input) });
  const [error, body] = [reply.headers.get("Gateway-Error"), await reply.text()];
  if (error === "approval_required") chat.held.set(call, reply.headers.get("Gateway-Call-Id"));
  if (FINAL.includes(error) || reply.status <= 204 || reply.headers.has("Idempotent-Replayed")) chat.held.delete(call);
  return error ? JSON.parse(body).detail : body;
}

// Takes a webhook, and throws if it is not signed. Each chat that keeps the call sends it again, once it is idle.
export function wake(chats, body, headers) {
  const { data } = new Webhook(process.env.WEBHOOK_SECRET).verify(body, headers);
  for (const chat of chats) chat.whenIdle(async () => {
    for (const [call, id] of chat.held) if (id === data.call) await chat.resume(call, await send(chat, call));
  });
}
