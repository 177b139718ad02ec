"""All that the user keeps for other assistants, for one project."""

from functools import partial
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.config.agents import AgentFile, read_agents
from sythoria_tui.config.claude_names import names_of
from sythoria_tui.config.claude_settings import read_settings
from sythoria_tui.config.hooks import Hook, parse_hooks
from sythoria_tui.config.mcp_json import ListedServer, read_servers
from sythoria_tui.config.permissions import Rule, hides
from sythoria_tui.config.plugins import read_plugins
from sythoria_tui.config.skills import Skill, read_skills
from sythoria_tui.config.trust import Runnable, fingerprint
from sythoria_tui.domain.settings import Settings
from sythoria_tui.domain.text import printable
from sythoria_tui.workspace.setup.instructions import Instructions, Reach, read_instructions
from sythoria_tui.workspace.setup.setup_files import Place, Problems, home_folder, project_places, skipped


class Setup(Struct, frozen=True):
    instructions: Instructions = Instructions()
    skills: dict[str, Skill] = {}  # and commands
    agents: dict[str, AgentFile] = {}
    hooks: tuple[Hook, ...] = ()
    deny: tuple[Rule, ...] = ()
    ask: tuple[Rule, ...] = ()
    servers: dict[str, ListedServer] = {}
    runnables: dict[Runnable, str] = {}  # with their fingerprints when they were read
    problems: tuple[str, ...] = ()
    broken_servers: tuple[str, ...] = ()  # those of the problems that are about MCP servers
    broken_guards: tuple[str, ...] = ()  # those of the problems that keep a turn from starting

    @property
    def vets_reads(self) -> bool:
        """Whether a hook may keep a file's text from the model, which then must not get it unasked."""
        hooks = (hook for hook in self.hooks if hook.event.endswith("ToolUse") and not hook.detached)
        return any(hook.matches(names_of("read_file")) for hook in hooks)

    def reach(self, settings: Settings) -> Reach:
        return Reach(settings.user_setup, partial(hides, self.deny), settings.legacy_encoding)


def read_setup(project: Path, settings: Settings, before: Setup | None = None) -> Setup:
    """It blocks."""
    problems = Problems()
    own_hooks = parse_hooks(settings.hooks, "config.toml", project, False, problems)
    setup = _from_other_assistants(project, settings, before or Setup(), problems) if settings.user_setup else Setup()
    return replace(
        setup,
        instructions=read_instructions(project, setup.reach(settings)),
        hooks=(*own_hooks, *setup.hooks),
        problems=tuple(dict.fromkeys(map(printable, problems))),
        broken_guards=tuple(dict.fromkeys(map(printable, problems.guards))),
    )


def read_named(project: Path, settings: Settings) -> Setup:
    """Only what can be called by its name: skills, commands and agents. It blocks."""
    places, problems = _places(project, settings), Problems()
    plugins = read_plugins(places[-1], project, read_settings(places, project, (), problems).plugins, problems)
    return Setup(skills=read_skills(places, plugins, problems), agents=read_agents(places, plugins, problems))


def _from_other_assistants(project: Path, settings: Settings, before: Setup, problems: Problems) -> Setup:
    places = _places(project, settings)
    guarding = {rule.source for rule in before.deny + before.ask} | {
        each.source for each in before.hooks if each.is_guard
    }
    claude = read_settings(places, project, guarding, problems)
    plugins = read_plugins(places[-1], project, claude.plugins, problems)
    named = Setup(skills=read_skills(places, plugins, problems), agents=read_agents(places, plugins, problems))
    for plugin in [] if claude.has_no_hooks else plugins:
        for source, table in plugin.tables("hooks", "hooks/hooks.json", problems):
            hooks = parse_hooks(table, source, project, True, problems)
            claude.hooks += (replace(hook, variables=tuple(plugin.variables.items())) for hook in hooks)
    servers, other_problems = {}, len(problems)
    for name, server in read_servers(places, plugins, project, problems).items():
        if name in settings.mcp:  # its grants must not pass to another program
            problems.append(
                skipped(f"{server.runnable.title} in {server.runnable.source}", "config.toml has that name")
            )
        elif name not in claude.servers_off:
            servers[name] = server
    runnables = [
        *(hook.runnable for hook in claude.hooks),
        *(server.runnable for server in servers.values()),
        *filter(None, (skill.runnable(project) for skill in named.skills.values())),
    ]
    return replace(
        named,
        hooks=tuple(claude.hooks),
        deny=tuple(claude.deny),
        ask=tuple(claude.ask),
        servers=servers,
        broken_servers=tuple(dict.fromkeys(map(printable, problems[other_problems:]))),
        runnables={each: fingerprint(each) for each in runnables},
    )


def _places(project: Path, settings: Settings) -> list[Place]:
    home = Place(home_folder(), None, settings.legacy_encoding)
    return [*(place for place in project_places(project, home.legacy_encoding) if place.folder != home.folder), home]
