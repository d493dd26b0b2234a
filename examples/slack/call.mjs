// Calls Slack through the gateway with Slack's own SDK, whose retries are on.
// Usage: node call.mjs METHOD [NAME=VALUE…]
import { ErrorCode, WebClient } from "@slack/web-api";

const [method, ...pairs] = process.argv.slice(2);
const args = Object.fromEntries(pairs.map((pair) => pair.split(/=(.*)/s, 2)));
const token = process.env.GATEWAY_TOKEN;
const slack = new WebClient(token, { slackApiUrl: `${process.env.GATEWAY_URL}/slack/` });

try {
  // Many programs pass the token with each call too, and the SDK then puts it in the body.
  const result = await slack.apiCall(method, { token, ...args });
  console.log("ok", result.ts ?? "");
} catch (error) {
  if (error.code !== ErrorCode.PlatformError) throw error;
  console.error(error.message); // what a model would be shown
  process.exitCode = 1;
}
