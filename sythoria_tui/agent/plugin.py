"""What a feature subclasses to take part in a conversation."""

from sythoria_tui.agent.chat import Chat
from sythoria_tui.agent.stages import Stages


class Plugin(Stages):
    """It overrides only the stages that it needs."""

    def __init__(self, chat: Chat) -> None:
        """One is made for each conversation. It gets another feature's with `chat.plugin(ItsClass)`."""
