"""A terminal coding assistant, and its engine for other programs. docs/sdk.md says what is public."""

TYPE_CHECKING = False  # importing `typing` here would slow every launch

if TYPE_CHECKING:
    from sythoria_tui.context.prompt import PromptBuilder
    from sythoria_tui.domain.consent import Consent, ConsentRequest
    from sythoria_tui.domain.entries import Attachment
    from sythoria_tui.domain.errors import ContextOverflow, ProviderError, SessionBusy, SythoriaError, ToolError
    from sythoria_tui.domain.events import Event
    from sythoria_tui.domain.model import Completion, Provider, Request, TextDelta, ToolCall, Usage, Window
    from sythoria_tui.domain.settings import Settings
    from sythoria_tui.domain.store import Store
    from sythoria_tui.domain.tools import Tool, ToolContext
    from sythoria_tui.session.controller import SessionController
    from sythoria_tui.session.selection import ModeModelState
    from sythoria_tui.store.sqlite import SqliteStore
    from sythoria_tui.tools.builtin import BUILTIN_TOOLS
    from sythoria_tui.workspace.signatures.project_context import ProjectContext
    from sythoria_tui.workspace.signatures.scanner import ProjectContextLoader, ProjectScanner

__all__ = [
    "BUILTIN_TOOLS",
    "Attachment",
    "Completion",
    "Consent",
    "ConsentRequest",
    "ContextOverflow",
    "Event",
    "ModeModelState",
    "ProjectContext",
    "ProjectContextLoader",
    "ProjectScanner",
    "PromptBuilder",
    "Provider",
    "ProviderError",
    "Request",
    "SessionBusy",
    "SessionController",
    "Settings",
    "SqliteStore",
    "Store",
    "SythoriaError",
    "TextDelta",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolError",
    "Usage",
    "Window",
]

_HOMES = {
    "context.prompt": "PromptBuilder",
    "domain.entries": "Attachment",
    "domain.errors": "ContextOverflow ProviderError SessionBusy SythoriaError ToolError",
    "domain.events": "Event",
    "domain.model": "Completion Provider Request TextDelta ToolCall Usage Window",
    "domain.settings": "Settings",
    "domain.store": "Store",
    "domain.consent": "Consent ConsentRequest",
    "domain.tools": "Tool ToolContext",
    "session.controller": "SessionController",
    "session.selection": "ModeModelState",
    "store.sqlite": "SqliteStore",
    "tools.builtin": "BUILTIN_TOOLS",
    "workspace.signatures.project_context": "ProjectContext",
    "workspace.signatures.scanner": "ProjectContextLoader ProjectScanner",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        from importlib import import_module

        for module, names in _HOMES.items():
            if name in names.split():
                return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
