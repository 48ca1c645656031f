// Flue's own entry, dist/server.mjs, makes the same call but listens on every interface.
import { startFlueNodeServer } from "./dist/app.mjs";

await startFlueNodeServer({ hostname: "127.0.0.1", port: Number(process.env.PORT) });
