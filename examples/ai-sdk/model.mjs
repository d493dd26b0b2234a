// Stands in for a language model, so that the example needs no API key. Like one, it knows
// of the gateway only what it reads in a tool's result.
import { randomUUID } from "node:crypto";
import { MockLanguageModelV3 } from "ai/test";

const say = (text) => ({ type: "text", text });
const refund = (input) => ({ type: "tool-call", toolCallId: randomUUID(), toolName: "refund", input: JSON.stringify(input) });

function next(message, asked) {
  if (message.role === "user") return refund(asked);
  const result = message.content.at(-1).output.value;
  const link = result.match(/Pass on this link.*: (https?:\S+)$/)?.[1];
  const offered = result.match(/body\.amount set to (\d+)/)?.[1];
  if (offered) return refund({ ...asked, amount: Number(offered) });
  if (link) return say(`That needs a person's approval: ${link}`);
  if (result.startsWith("{")) return say(`I have refunded ${JSON.parse(result).amount} cents.`);
  return say(`I was told: ${result}`);
}

export const scriptedModel = (asked) =>
  new MockLanguageModelV3({
    doGenerate: async ({ prompt }) => {
      const part = next(prompt.at(-1), asked);
      const finishReason = { unified: part.type === "text" ? "stop" : "tool-calls" };
      return { content: [part], finishReason, usage: { inputTokens: {}, outputTokens: {} }, warnings: [] };
    },
  });
