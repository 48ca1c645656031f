import { flue } from "@flue/vite";

export default { plugins: [flue()] };
