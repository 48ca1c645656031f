"""Asked to continue a reply, a small model may begin it again. Readers should see those words once."""

#: Text with fewer different words than this, such as a row of numbers, could well be meant twice.
_FEWEST_WORDS = 5


class Echo:
    def __init__(self, already_shown: str) -> None:
        words = {word for word in already_shown.split() if word.isalpha()}
        self._expected = already_shown if len(words) >= _FEWEST_WORDS else ""
        self._held = ""
        #: The words that were said again and left out.
        self.dropped = ""

    def new_part_of(self, delta: str) -> str:
        """Hold text back for as long as it may turn out to be the reply's beginning over again."""
        if not self._expected:
            return delta
        self._held += delta
        if self._held.startswith(self._expected):
            self.dropped, self._held = self._expected, self._held.removeprefix(self._expected)
        elif self._expected.startswith(self._held):
            return ""
        return self.release()

    def release(self) -> str:
        held, self._held, self._expected = self._held, "", ""
        return held
