// Subscribes to every channel with Foxglove's own libraries, and prints the decoded messages as JSON lines.
const { FoxgloveClient } = require("@foxglove/ws-protocol");
const { parse } = require("@foxglove/rosmsg");
const { MessageReader } = require("@foxglove/rosmsg2-serialization");

const [url, subprotocol] = process.argv.slice(2);
const socket = new WebSocket(url, [subprotocol]);
// The library accepts only the older subprotocol name, although the protocols are otherwise identical.
FoxgloveClient.SUPPORTED_SUBPROTOCOL = subprotocol;
const client = new FoxgloveClient({ ws: socket });
const subscriptions = new Map();

const replaceTypedArrays = (_, value) => {
  if (value instanceof Uint8Array) return value.toBase64();
  return ArrayBuffer.isView(value) ? Array.from(value) : value;
};

client.on("error", (error) => {
  console.error(error);
  process.exit(1);
});
client.on("advertise", (channels) => {
  for (const { id, topic, schema } of channels) {
    subscriptions.set(client.subscribe(id), { topic, reader: new MessageReader(parse(schema, { ros2: true })) });
  }
});
client.on("message", ({ subscriptionId, data }) => {
  const { topic, reader } = subscriptions.get(subscriptionId);
  console.log(JSON.stringify({ topic, message: reader.readMessage(data) }, replaceTypedArrays));
});
