// The token or key. It lives as long as the tab, and travels only in the Authorization header.

const NAME = `flue.credential ${location.pathname}`;

export const credential = {
  get: () => sessionStorage.getItem(NAME),
  set: (secret) => sessionStorage.setItem(NAME, secret),
  /** Drafts go too. Other apps on this origin keep what is theirs. */
  forget() {
    for (const name of Object.keys(sessionStorage)) {
      if (name.startsWith("flue.")) sessionStorage.removeItem(name);
    }
  },
};
