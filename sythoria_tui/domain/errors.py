"""Failures whose message is written for the user: the cause, then the next step."""

from sythoria_tui.domain.model import Effort


def how_to_install(extra: str) -> str:
    return f'to get sythoria-tui[{extra}], run this in its source folder: pip install ".[{extra}]"'


class SythoriaError(Exception):
    """An expected failure. It is shown as one message, never as a traceback."""


class UsageError(SythoriaError):
    """A bad flag, setting or command."""


class StoreError(SythoriaError):
    """The database could not be read or written."""


class SessionBusy(SythoriaError):
    """Another process has the conversation open."""

    def __init__(self, conversation: str) -> None:
        super().__init__(
            f"Conversation {conversation} is open in another process. "
            f"Close it there, or wait for its job. To work on a copy: sythoria --resume {conversation} --fork"
        )
        self.conversation = conversation


class ToolError(SythoriaError):
    """A call that failed. The model gets the message as the call's result."""


class BudgetSpent(SythoriaError):
    """No request may start: the cost or the tokens that the user allowed are used up."""


class ProviderError(SythoriaError):
    """A request that failed, after any retries."""


class Transient(ProviderError):
    """A failure that another try may mend."""

    def __init__(
        self,
        message: str,
        reason: str,
        *,
        retries: int,
        wait: float | None = None,
        shared: bool = False,
        lasts: bool = True,
        unreachable: bool = False,
    ) -> None:
        super().__init__(message)
        self.reason = reason
        self.retries = retries  # the quick ones
        self.wait = wait  # as the service asked
        self.shared = shared  # the service is busy, so every agent should wait
        self.lasts = lasts  # it may be an outage, which is worth waiting out
        self.unreachable = unreachable  # so it holds for every model there

    def saying(self, more: str) -> "Transient":
        self.args = (f"{self} {more}",)
        return self


class ContextOverflow(ProviderError):
    """The request was larger than the model's window."""

    def __init__(self, message: str, limit: int | None = None, prompt_tokens: int | None = None) -> None:
        super().__init__(message)
        self.limit = limit
        self.prompt_tokens = prompt_tokens  # the server's count of the input alone


class AllowanceExceeded(ProviderError):
    """The request was larger than a per-minute allowance, which is not the window."""

    def __init__(self, message: str, limit: int | None = None) -> None:
        super().__init__(message)
        self.limit = limit


class ToolsUnsupported(ProviderError):
    """The model, or the way its server was started, takes no tools."""


class ImagesUnsupported(ProviderError):
    """The model takes no images, or not those that were sent."""

    def __init__(self, message: str, keys: frozenset[str] = frozenset()) -> None:
        super().__init__(message)
        self.keys = keys  # of the images that it refuses; empty if it takes none


class EffortUnsupported(ProviderError):
    """The model does not have the reasoning effort that was asked for."""

    def __init__(self, message: str, instead: Effort | None = None) -> None:
        super().__init__(message)
        self.instead = instead  # the nearest that it is known to have


class TemperatureUnsupported(ProviderError):
    """The model takes no temperature, or not this one."""
