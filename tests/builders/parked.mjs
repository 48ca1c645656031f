// Watches a conversation with Flue's own client: prints it while parked, approves, and prints it settled.
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';

const modules = createRequire(new URL('../npm/', import.meta.url)).resolve.paths('')[0];
const { createFlueClient } = await import(pathToFileURL(`${modules}/@flue/sdk/dist/index.mjs`));

const [url, body] = process.argv.slice(2);
const client = createFlueClient({ url });
const receipt = await client.send({ message: { kind: 'user', body } });
const view = client.observe();
const seen = (wanted) =>
  new Promise((resolve) => {
    const look = () => {
      const { conversation } = view.getSnapshot();
      if (conversation && wanted(conversation)) resolve(conversation.messages.at(-1).parts);
    };
    view.subscribe(look);
    look();
  });
const approvals = (parts) => parts?.find((part) => part.type === 'data-approvals')?.data;

const parked = await seen(({ messages }) => approvals(messages.at(-1)?.parts)?.length);
const stored = (await client.history()).messages.at(-1).parts;
await fetch(`${url}/approvals/${approvals(parked)[0].toolCallId}`, {
  method: 'POST',
  headers: { 'content-type': 'application/json' },
  body: '{"approved": true}',
});
const { text } = await client.read(receipt);
const settled = await seen(({ settlements }) => settlements.length);
view.close();
console.log(JSON.stringify({ parked, stored, settled, text }));
