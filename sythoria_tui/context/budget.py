"""How a model's window is shared out. All figures are in the provider's tokens."""

import math

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.context.tokens import Size, measure
from sythoria_tui.domain.errors import SythoriaError
from sythoria_tui.domain.model import Window

ASSUMED_WINDOW = Window(32_768, "assumed")
BELOW_STEP = "below the price step"
SMALLEST_TURN = 400
_USUAL_OUTPUT = 8192  # where the model's own limit is unknown
_LARGEST_OUTPUT = 64_000
_USUAL_MARGIN = 512


class WindowTooSmall(SythoriaError):
    pass


class Budget(Struct, frozen=True):
    window: Window
    has_tools: bool
    configured_output: int | None = None
    ratio: float = 1.0  # the provider's tokens for one of ours
    reserved: int | None = None  # for output, where a larger window has settled that

    @property
    def output(self) -> int:
        wanted = (
            self.configured_output
            or self.reserved
            or min(self.window.tokens // 4, _LARGEST_OUTPUT if self.window.max_output else _USUAL_OUTPUT)
        )
        return min(wanted, self.window.max_output or wanted)

    @property
    def margin(self) -> int:
        """Never filled, as counts may be a little off."""
        return max(min(self.window.tokens // 20, _USUAL_MARGIN), self.window.tokens // 40)

    @property
    def reserve(self) -> int:
        """Room for tool results, the margin included."""
        return self.window.tokens // 10 if self.has_tools else self.window.tokens // 20

    @property
    def input(self) -> int:
        return self.window.tokens - self.output - self.reserve

    def below_price_step(self) -> "Budget":
        """With only so much of the window that no request goes past a step in the model's price."""
        step = self.window.price_step
        if not step or step + self.output >= self.window.tokens:
            return self
        window = replace(self.window, tokens=step + self.output, source=BELOW_STEP)
        return Budget(window, self.has_tools, self.configured_output, self.ratio, self.output)

    def weigh(self, size: Size, confirmed: bool = False) -> int:
        """Text that the provider has not counted yet is taken at its worst."""
        expected = math.ceil(size.tokens * self.ratio)
        return expected if confirmed else max(expected, size.worst)

    def cost(self, text: str) -> int:
        return self.weigh(measure(text))

    def refusal(self, fixed: int) -> WindowTooSmall:
        """For a window that leaves no room beside `fixed` tokens of system prompt and tools."""
        needed = 1024
        while Budget(Window(needed), self.has_tools, self.configured_output).input < fixed + 2 * SMALLEST_TURN:
            needed += 1024
        remedy = "raise --context-size or the server's own setting, or choose a larger model"
        return WindowTooSmall(
            f"A window of {self.window.tokens:,} tokens ({self.window.source}) is too small for one turn: the answer "
            f"takes {self.output:,}, and the system prompt and tools {fixed:,}. {needed:,} would do: {remedy}."
        )
