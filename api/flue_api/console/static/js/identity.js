// Who is signed in: the answer of /admin/me.

import { createContext, useContext } from "./ui.js";

export const Identity = createContext();

export const useIdentity = () => useContext(Identity);

export const takesMessages = (agent) => agent.hasModel || agent.isWorkflow;
