"""The mode, and the model and reasoning effort that each role has."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.domain.errors import UsageError
from sythoria_tui.domain.model import Effort, ModelChoice
from sythoria_tui.domain.records import Mode
from sythoria_tui.domain.settings import Settings

Role = Literal["plan", "agent", "summary", "child"]
HOST = "host"


class ModeModelState(Struct, frozen=True):
    """For SDK hosts: the name of each mode's model."""

    plan: str
    agent: str

    def for_mode(self, mode: Mode) -> str:
        return self.plan if checked_mode(mode) == "plan" else self.agent

    def with_model(self, mode: Mode, model: str) -> "ModeModelState":
        return replace(self, **{checked_mode(mode): model})


def checked_mode(name: str) -> Mode:
    if name not in ("plan", "agent"):
        raise UsageError("The modes are plan and agent.")
    return "plan" if name == "plan" else "agent"


class Selection:
    def __init__(self, settings: Settings, models: ModeModelState | None, hosted: bool) -> None:
        self.mode: Mode = settings.mode
        self._provider = HOST if hosted else settings.provider or ("custom" if settings.base_url else "")
        self._plan_is_own = bool(models or settings.plan_model or settings.plan_provider)
        agent = self._choice(None, settings.model)
        plan = self._choice(settings.plan_provider, settings.plan_model) if self._plan_is_own else agent
        if models:
            plan, agent = self._choice(None, models.plan), self._choice(None, models.agent)
        self._models: dict[Mode, ModelChoice] = {"plan": plan, "agent": agent}
        has_own = settings.summary_model or settings.summary_provider
        self.summary = self._choice(settings.summary_provider, settings.summary_model) if has_own else None
        has_own = settings.child_model or settings.child_provider
        self.child = self._choice(settings.child_provider, settings.child_model) if has_own else None
        self._efforts: dict[Mode, Effort | None] = {"agent": settings.effort, "plan": settings.plan_effort}

    @property
    def current(self) -> ModelChoice:
        """Its provider is empty until one is set up, and its model where the provider is to pick."""
        return self.of(self.mode)

    def of(self, role: Role) -> ModelChoice:
        if role == "summary":
            return self.summary or self.current
        if role == "child":
            return self.for_child(self.current)
        choice = self._choice(self._models[role].provider, self._models[role].model)
        return replace(choice, effort=self._efforts[role] or self._efforts["agent"])

    def chosen(self) -> dict[str, ModelChoice]:
        """The model of each role that has one of its own."""
        own: list[tuple[Role, object]] = [("plan", self._plan_is_own), ("summary", self.summary), ("child", self.child)]
        return {"agent": self.of("agent"), **{role: self.of(role) for role, has_own in own if has_own}}

    def for_child(self, parent: ModelChoice) -> ModelChoice:
        """The children's own model, else their parent's. The effort is the parent's either way."""
        return replace(self.child, effort=parent.effort) if self.child else parent

    def set_effort(self, mode: Mode, effort: Effort | None) -> None:
        """Plan mode follows Agent mode while it has no effort of its own."""
        self._efforts[mode] = effort

    def choose(self, role: Role, choice: ModelChoice) -> None:
        """Plan mode follows Agent mode until it is given a model of its own."""
        if role == "summary":
            self.summary = choice
            return
        if role == "child":
            self.child = choice
            return
        self._plan_is_own |= role == "plan"
        self._models |= {role: choice} if self._plan_is_own else {"plan": choice, "agent": choice}

    def _choice(self, provider: str | None, model: str | None) -> ModelChoice:
        return ModelChoice(HOST if self._provider == HOST else provider or self._provider, model or "")
