"""What has been spent on models, against the user's limits."""

from msgspec import Struct
from msgspec.structs import replace

from sythoria_tui.domain.errors import BudgetSpent, UsageError
from sythoria_tui.domain.model import ReadyModel, Usage


class PriceUnknown(UsageError):
    def __init__(self, model: str) -> None:
        super().__init__(
            f"The price of {model} is unknown, so a cost limit cannot be kept. "
            "Limit tokens instead, with --token-budget N or :budget tokens N."
        )


class Spent(Struct, frozen=True):
    cost: float = 0
    tokens: int = 0

    def __add__(self, other: "Spent") -> "Spent":
        return Spent(self.cost + other.cost, self.tokens + other.tokens)


class Limit(Struct, frozen=True):
    amount: float
    start: float = 0  # what had been spent when it was set

    def left(self, spent: float) -> float:
        return max(self.amount + self.start - spent, 0)


class Limits(Struct, frozen=True):
    cost: Limit | None = None
    tokens: Limit | None = None

    @classmethod
    def of(cls, cost: float | None, tokens: int | None) -> "Limits":
        return cls(Limit(cost) if cost else None, Limit(tokens) if tokens else None)


class Spending:
    def __init__(self, max_cost: float | None, max_tokens: int | None, within: "Spending | None" = None) -> None:
        """`within` is a further budget, which several sessions share."""
        self.own, self.others = Spent(), Spent()  # by the open conversation, and by others that draw on its budget
        self.limits = Limits.of(max_cost, max_tokens)
        self._within = within
        self._unpriced: set[str] = set()  # models that answered without a cost

    @property
    def is_limited(self) -> bool:
        return self.limits != Limits()

    @property
    def max_cost(self) -> float | None:
        return self.limits.cost.amount if self.limits.cost else None

    @property
    def max_tokens(self) -> int | None:
        return int(self.limits.tokens.amount) if self.limits.tokens else None

    @property
    def cost_left(self) -> float | None:
        return self.limits.cost.left((self.own + self.others).cost) if self.limits.cost else None

    @property
    def tokens_left(self) -> int | None:
        return int(self.limits.tokens.left((self.own + self.others).tokens)) if self.limits.tokens else None

    def limit(self, cost: float | None, tokens: int | None, *kinds: str) -> None:
        """Sets the named kinds anew, from now on."""
        spent = self.own + self.others
        new = {"cost": cost and Limit(cost, spent.cost), "tokens": tokens and Limit(tokens, spent.tokens)}
        self.limits = replace(self.limits, **{kind: new[kind] for kind in kinds})
        if self._within:
            self._within.limit(cost, tokens, *(kind for kind in kinds if getattr(self._within.limits, kind)))

    def add(self, usage: Usage) -> None:
        self.own += Spent(usage.cost or 0, usage.input + usage.output)
        if self._within:
            self._within.add(usage)

    def answered_without_cost(self, model: ReadyModel) -> None:
        self._unpriced.add(model.name)

    def require_price(self, model: ReadyModel) -> None:
        if not model.priced or model.name in self._unpriced:
            raise PriceUnknown(model.name)

    def allow_request(self, model: ReadyModel) -> None:
        if self.max_cost is not None:
            self.require_price(model)
        if self.cost_left == 0:
            raise BudgetSpent(f"The budget of ${self.max_cost:g} is spent. :budget cost N allows more.")
        if self.tokens_left == 0:
            raise BudgetSpent(f"The budget of {self.max_tokens:,} tokens is spent. :budget tokens N allows more.")
        if self._within:
            self._within.allow_request(model)
