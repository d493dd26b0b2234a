// A support chat whose refund is held in one turn, and carried on in a later one.
// Usage: node agent.mjs ORDER CENTS
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { generateText, stepCountIs, tool } from "ai";
import { z } from "zod";
import { send, wake } from "./glue.mjs";
import { scriptedModel } from "./model.mjs";

const [order, cents] = process.argv.slice(2);
const model = scriptedModel({ order, amount: Number(cents) });

class Chat {
  id = randomUUID();
  messages = [];
  held = new Map(); // tool calls, by the gateway's id for them
  #turns = Promise.resolve();

  tools = {
    refund: tool({
      description: "Refund an amount of an order, in cents.",
      inputSchema: z.object({ order: z.string(), amount: z.number() }),
      execute: (input, { toolCallId }) => send(this, { toolName: "refund", path: "/shop/refunds", input, key: toolCallId }),
    }),
  };

  // Turns run one at a time. This program ends with the first that leaves nothing held.
  whenIdle(turn) {
    this.#turns = this.#turns.then(() => turn(this)).then(() => this.held.size === 0 && webhooks.close());
  }

  async takeTurn(...messages) {
    this.messages.push(...messages);
    const { text, response } = await generateText({ model, tools: this.tools, messages: this.messages, stopWhen: stepCountIs(5) });
    this.messages.push(...response.messages);
    console.log(`agent: ${text}`);
  }

  // The answer goes in as a tool's result, so that the model does not take it for its user's words.
  resume({ toolName, input }, answer) {
    const toolCallId = randomUUID();
    return this.takeTurn(
      { role: "assistant", content: [{ type: "tool-call", toolCallId, toolName, input }] },
      { role: "tool", content: [{ type: "tool-result", toolCallId, toolName, output: { type: "text", value: answer } }] },
    );
  }
}

const chat = new Chat();
const chats = new Map([[chat.id, chat]]);
const webhooks = createServer((request, response) =>
  wake(chats, request).then(() => response.end(), () => response.writeHead(401).end()),
).listen(9001, "127.0.0.1");

chat.whenIdle(() => chat.takeTurn({ role: "user", content: `Please refund ${cents} cents of order ${order}.` }));
