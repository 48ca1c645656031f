import { useEffect, useState } from "../ui.js";

/** Whether a `matchMedia` query matches, as the window changes. */
export function useMatch(media) {
  const [matches, setMatches] = useState(media.matches);
  useEffect(() => {
    const update = () => setMatches(media.matches);
    media.addEventListener("change", update);
    return () => media.removeEventListener("change", update);
  }, [media]);
  return matches;
}
