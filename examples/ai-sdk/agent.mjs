// A support chat whose refund is held in one turn, and carried on in a later one.
// Usage: node agent.mjs ORDER CENTS [CHATS]
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { generateText, stepCountIs, tool } from "ai";
import { z } from "zod";
import { send, wake } from "./glue.mjs";
import { scriptedModel } from "./model.mjs";

const [order, cents, count = 1] = process.argv.slice(2);
const model = scriptedModel({ order, amount: Number(cents) });
const refunds = {
  toolName: "refund",
  url: `${process.env.GATEWAY_URL}/shop/refunds`,
  options: {
    method: "POST",
    redirect: "manual",
    headers: { Authorization: `Bearer ${process.env.GATEWAY_TOKEN}`, "Content-Type": "application/json" },
  },
};
let unfinishedTurns = 0;

class Chat {
  id = randomUUID();
  messages = [];
  held = new Map(); // from a tool call to the gateway's id for it
  #turns = Promise.resolve();

  tools = {
    refund: tool({
      description: "Refund an amount of an order, in cents.",
      inputSchema: z.object({ order: z.string(), amount: z.number() }),
      execute: async (input, { toolCallId }) => {
        const call = { ...refunds, input, key: toolCallId };
        call.lastAnswer = await send(this, call);
        return call.lastAnswer;
      },
    }),
  };

  // Turns run one at a time. One that fails, as when the gateway is down, leaves its call kept.
  whenIdle(turn) {
    unfinishedTurns++;
    this.#turns = this.#turns
      .then(turn)
      .catch((error) => console.error(`host: ${error.message}`))
      .then(endIfDone);
  }

  async takeTurn(...messages) {
    this.messages.push(...messages);
    const turn = await generateText({ model, tools: this.tools, messages: this.messages, stopWhen: stepCountIs(5) });
    this.messages.push(...turn.response.messages);
    console.log(`agent: ${turn.text}`);
  }

  // The answer goes in as a tool's result, so that the model does not take it for its user's words.
  // The model gets no turn for an answer that it has already read.
  resume(call, answer) {
    if (answer === call.lastAnswer) return;
    call.lastAnswer = answer;
    const { toolName, input } = call;
    const toolCallId = randomUUID();
    const output = { type: "text", value: answer };
    return this.takeTurn(
      { role: "assistant", content: [{ type: "tool-call", toolCallId, toolName, input }] },
      { role: "tool", content: [{ type: "tool-result", toolCallId, toolName, output }] },
    );
  }
}

const chats = Array.from({ length: Number(count) }, () => new Chat());
const webhooks = createServer((request, response) =>
  text(request)
    .then((body) => wake(chats, body, request.headers))
    .then(() => response.end(), () => response.writeHead(401).end()),
).listen(9001, "127.0.0.1");

// This program ends once no turn is left and nothing is kept.
function endIfDone() {
  if (--unfinishedTurns === 0 && chats.every((chat) => chat.held.size === 0)) webhooks.close();
}

// No event says that a pause or an outage is over, so kept calls are also sent again on a timer.
function retryKeptCalls(chat) {
  chat.whenIdle(async () => {
    for (const call of chat.held.keys()) await chat.resume(call, await send(chat, call));
  });
}
setInterval(() => chats.forEach(retryKeptCalls), 30_000).unref();

for (const chat of chats) {
  chat.whenIdle(() => chat.takeTurn({ role: "user", content: `Please refund ${cents} cents of order ${order}.` }));
}
