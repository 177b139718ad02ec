"""How an agent's state is drawn: a sign and a word, so that colour is never needed."""

from textual.content import Content

from sythoria_tui.domain.records import AgentState

ACTIVE = ("queued", "running")
RESUMABLE = ("partial", "failed", "cancelled", "interrupted")
_LOOKS: dict[AgentState, tuple[str, str]] = {
    "queued": ("○", "$muted"),
    "running": ("●", "$primary"),
    "done": ("✓", "$success"),
    "partial": ("◐", "$warning"),
    "failed": ("✗", "$error"),
    "cancelled": ("■", "$warning"),
    "interrupted": ("!", "$warning"),
}


def state_sign(state: AgentState) -> Content:
    return Content.styled(*_LOOKS[state])


def state_word(state: AgentState) -> Content:
    return Content.styled(state, _LOOKS[state][1])
