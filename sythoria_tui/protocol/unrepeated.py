"""An answer that was cut and asked for again, for a client that cannot take text back."""

from sythoria_tui.domain.entries import Sent
from sythoria_tui.domain.events import Appended, Delta, Event


class Unrepeated:
    """Leaves out what the new try says again. From the line where it differs, it follows on a line of its own."""

    def __init__(self) -> None:
        self._answer: list[str] = []  # this try's
        self._given = ""  # the earlier tries', for as long as this one has only repeated it
        self._matched = 0

    def __call__(self, event: Event) -> Event | None:
        match event:
            case Appended(run="", entry=Sent()):
                self._answer, self._given, self._matched = [], "", 0
            case Delta(run="", kind="reset"):
                self._answer, self._given, self._matched = [], self._given or "".join(self._answer), 0
            case Delta(run="", kind="text"):
                self._answer.append(event.text)
                if self._given:
                    return Delta("", "text", news) if (news := self._news(event.text)) else None
        return event

    def _news(self, piece: str) -> str:
        if self._given.startswith(piece, self._matched):
            self._matched += len(piece)
            return ""
        given, answer, self._given = self._given, "".join(self._answer), ""
        if answer.startswith(given):
            return answer[len(given) :]
        same = next(at for at, pair in enumerate(zip(given, answer, strict=False)) if pair[0] != pair[1])
        return "\n" * (not given.endswith("\n")) + answer[answer.rfind("\n", 0, same) + 1 :]
