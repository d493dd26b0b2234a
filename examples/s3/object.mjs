// Usage: node object.mjs get KEY | put KEY TEXT | delete KEY
import { randomUUID } from "node:crypto";
import { DeleteObjectCommand, GetObjectCommand, PutObjectCommand, S3Client } from "@aws-sdk/client-s3";

const s3 = new S3Client({
  endpoint: `${process.env.GATEWAY_URL}/s3`,
  forcePathStyle: true,
  region: "us-east-1",
  // The access key is the agent's token. The gateway has the real keys.
  credentials: { accessKeyId: process.env.GATEWAY_TOKEN, secretAccessKey: "unused" },
});

const [verb, Key, Body] = process.argv.slice(2);
const object = { Bucket: "docs", Key };
try {
  if (verb === "get") {
    const { Body } = await s3.send(new GetObjectCommand(object));
    console.log(await Body.transformToString());
  } else if (verb === "put") {
    // By this mark, a probe tells this write from an earlier one.
    await s3.send(new PutObjectCommand({ ...object, Body, Metadata: { write: randomUUID() } }));
    console.log("stored");
  } else if (verb === "delete") {
    await s3.send(new DeleteObjectCommand(object));
    console.log("deleted");
  } else {
    throw new Error("the first argument is get, put or delete");
  }
} catch (error) {
  // The SDK expects XML, and the gateway's own answers are JSON.
  const refused = error.$response?.headers["gateway-error"];
  console.error(refused ? `${refused}: ${JSON.parse(error.$responseBodyText).detail}` : `${error.name}: ${error.message}`);
  process.exitCode = 1;
}
