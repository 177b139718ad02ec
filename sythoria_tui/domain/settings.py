"""Every setting, with its default. The names are the keys of config.toml."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct

from sythoria_tui.domain.model import Effort
from sythoria_tui.domain.patterns import lazy_re
from sythoria_tui.domain.records import Mode

VARIABLE = lazy_re(r"\$\{(\w+)(?::-([^}]*))?\}")  # ${NAME} or ${NAME:-default} in a value
MAX_STEPS = 25
USUAL_RUNS, MOST_RUNS = 8, 1000
Tokens = Annotated[int, Meta(ge=1, le=100_000_000)]
Seconds = Annotated[float, Meta(gt=0, le=86_400)]


class ProviderSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A provider of the user's own, or changes to a preset of the same name."""

    base_url: str | None = None
    like: str | None = None  # the preset whose protocol and quirks it has
    key_env: str | None = None
    key_command: str | None = None  # prints a key or token
    headers: dict[str, str] = {}
    extra_body: dict[str, Any] = {}


class McpLogin(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """For an authorization server at which a client cannot register itself, or whose defaults do not serve."""

    client_id: str | None = None
    client_secret: str | None = None
    issuer: str | None = None
    callback_port: Annotated[int, Meta(ge=1, le=65_535)] | None = None
    scopes: tuple[str, ...] = ()


class McpServer(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    command: str | None = None
    args: tuple[str, ...] = ()
    env: dict[str, str] = {}
    url: str | None = None
    headers: dict[str, str] = {}
    read_only: bool | tuple[str, ...] = False  # all of its tools, or the named ones
    timeout: Seconds | None = None  # of a call
    start_timeout: Seconds | None = None  # None is `timeout`, where that is set
    inherit_env: bool = False  # all variables but the providers' keys
    oauth: McpLogin = McpLogin()
    sse: bool = False  # the url speaks the older SSE transport
    literal: bool = False  # ${NAME} is not expanded


class Grants(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    edits: bool = False
    commands: tuple[str, ...] = ()
    tools: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()  # that web_fetch may read, each with its port
    network: tuple[str, ...] = ()  # that sandboxed commands may reach


class SandboxSettings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    writable: tuple[str, ...] = ()
    hosts: tuple[str, ...] = ()


class Settings(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    provider: str | None = None  # none with a base_url means "custom": any OpenAI-compatible server
    base_url: str | None = None  # redirects `provider`, and no other
    key_env: str | None = None  # the variable that holds the key for `provider` at base_url
    key_command: str | None = None  # or the command that prints it
    model: str | None = None
    plan_provider: str | None = None
    plan_model: str | None = None
    summary_provider: str | None = None
    summary_model: str | None = None
    child_provider: str | None = None
    child_model: str | None = None
    effort: Effort | None = None
    plan_effort: Effort | None = None
    temperature: Annotated[float, Meta(ge=0, le=2)] | None = None
    extra_body: dict[str, Any] = {}
    context_size: Tokens | None = None
    max_output: Tokens | None = None
    max_steps: Annotated[int, Meta(ge=1, le=MAX_STEPS)] = MAX_STEPS
    max_runs: Annotated[int, Meta(ge=1, le=MOST_RUNS)] | None = None  # None is USUAL_RUNS with a goal, else 1
    until: str | None = None  # the goal
    allow_test_changes: bool = False
    max_cost: Annotated[float, Meta(gt=0, le=1_000_000)] | None = None  # US dollars
    token_budget: Annotated[int, Meta(ge=1)] | None = None
    tools: tuple[str, ...] | None = None  # None is all
    mode: Mode = "agent"
    restore_mode: bool = True  # a resumed conversation comes back in its own; --mode turns this off
    compaction: Literal["agentic", "basic", "off"] = "agentic"
    sub_agents: bool = True
    builders: Annotated[int, Meta(ge=1, le=4)] = 3  # at work on a board at once
    worktree: bool = False
    worktree_copy: tuple[str, ...] = ()
    yes: bool = False
    auto: bool = False
    sandbox: SandboxSettings = SandboxSettings()
    allow_hosts: tuple[str, ...] = ()  # beside sandbox.hosts
    add_dirs: tuple[str, ...] = ()  # readable beside the project
    user_setup: bool = False  # skills, commands, agents, hooks and .mcp.json; the command line turns it on
    trust: bool = False
    legacy_encoding: str = "windows-1252"  # of files that are not Unicode
    command_timeout: Seconds = 120
    stall_timeout: Seconds | None = None  # the longest wait for a model's next words; None goes by the server
    outage_minutes: Annotated[float, Meta(ge=0, le=10_080)] = 60
    theme: str = "dark"
    bell: bool = True
    notify_command: str | None = None  # None is the desktop's notifier, and an empty one is none
    debug: bool = False
    providers: dict[str, ProviderSettings] = {}
    mcp: dict[str, McpServer] = {}
    hooks: dict[str, Any] = {}  # as in .claude/settings.json
    grants: dict[str, Grants] = {}  # by project path
