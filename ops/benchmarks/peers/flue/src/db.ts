import { sqlite } from "@flue/runtime/node";

export default sqlite(process.env.DB_FILE);
