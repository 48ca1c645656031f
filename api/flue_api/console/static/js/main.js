// Finds out who is there, then shows the console or asks for a credential.

import { access, get } from "./api.js";
import { forgetDrafts } from "./chat/drafts.js";
import { credential } from "./credential.js";
import { Identity } from "./identity.js";
import { ignoreRepeatedPresses, keepFocusNearby } from "./input-guards.js";
import { RETRY_MS, useResource } from "./resources.js";
import { Shell } from "./shell.js";
import { SignIn } from "./sign-in.js";
import { applyTheme } from "./theme.js";
import { html, render, useEffect, useState } from "./ui.js";
import { Loading, Problem } from "./widgets/states.js";

function Console() {
  const [{ identity, error, isSignedOut, hasLapsed }, setState] = useState({});

  function identify() {
    const fail = (error) => error.status !== 401 && setState({ error });
    get("/admin/me").then((identity) => setState({ identity }), fail);
  }

  function signOut() {
    credential.forget();
    forgetDrafts();
    setState({});
    identify();
  }

  useEffect(() => {
    access.addEventListener("refused", () => {
      const hadOne = Boolean(credential.get());
      // A poll that goes out just after the first refusal has no credential, and is refused too.
      setState((earlier) => ({ isSignedOut: true, hasLapsed: earlier.hasLapsed || hadOne }));
      credential.forget();
      forgetDrafts();
    });
    identify();
  }, []);

  useEffect(() => {
    const timer = error?.isOutage && setTimeout(identify, RETRY_MS);
    return () => clearTimeout(timer);
  }, [error]);

  if (identity) {
    return html`<${SignedIn} identity=${identity} onSignOut=${credential.get() && signOut} />`;
  }
  if (isSignedOut)
    return html`<${SignIn} hasLapsed=${hasLapsed} onDone=${(identity) => setState({ identity })} />`;
  return html`<main class="centered">
    ${error ? html`<${Problem} error=${error} onRetry=${identify} />` : html`<${Loading} />`}
  </main>`;
}

function SignedIn({ identity, onSignOut }) {
  // A deploy, or a reload of `dev`, may add or remove agents.
  const { data } = useResource("/admin/me", { every: 10_000 });
  return html`<${Identity.Provider} value=${data ?? identity}><${Shell} onSignOut=${onSignOut} /><//>`;
}

applyTheme();
ignoreRepeatedPresses();
keepFocusNearby();
render(html`<${Console} />`, document.getElementById("console"));
