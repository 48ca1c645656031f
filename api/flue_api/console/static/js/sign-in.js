import { get } from "./api.js";
import { credential } from "./credential.js";
import { html } from "./ui.js";
import { focusOnMount, useAction } from "./widgets/actions.js";
import { Problem } from "./widgets/states.js";

const WRONG = "That token or key was not accepted.";

export function SignIn({ hasLapsed, onDone }) {
  const signIn = useAction(async (secret) => {
    if (/[^ -~]/.test(secret)) throw new Error(WRONG); // It could not be sent in a header.
    const identity = await get("/admin/me", { secret }).catch((error) => {
      throw error.status === 401 ? new Error(WRONG) : error;
    });
    credential.set(secret);
    onDone(identity);
  });

  function submit(event) {
    event.preventDefault();
    signIn.run(event.target.querySelector("input").value.trim());
  }

  return html`<main class="centered">
    <form class="card sign-in" onSubmit=${submit}>
      <img src="logo.svg" alt="" width="40" height="40" />
      <h1>Sign in to Flue Workers</h1>
      <p class="muted">
        ${
          hasLapsed
            ? "The credential is no longer accepted. Sign in again."
            : "The operator's token shows every tenant. A tenant's key shows its own."
        }
      </p>
      <label>Token or key <input type="password" required autocomplete="off" ref=${focusOnMount} /></label>
      <${Problem} error=${signIn.error} />
      <button class="primary" aria-disabled=${signIn.isRunning}>Sign in</button>
      <small class="muted">It is kept only until this tab closes.</small>
    </form>
  </main>`;
}
