"""What a game is. docs/your-own-game.md is the guide. Importing this does not import JAX."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, TypeAlias

from pydantic import Field

from brokerjax.settings import Count, Positive, PyTree, Traced

if TYPE_CHECKING:
    from jax import Array


Number: TypeAlias = "Array | float"
Vector: TypeAlias = "Array | Sequence[Number]"

MAX_STEPS = 100_000
GridSteps = Annotated[Count, Field(le=MAX_STEPS)]
RewardForm = Literal["terminal", "running", "first_order"]
Sizes = float | Sequence[float]  # one for all, or one for each


class Game(Traced):
    """Fields are the `game.*` keys. Floats are traced, so they sweep without recompiling.

    The methods are for one path, and JAX must be able to trace them. A subclass may give any of
    the class variables as a property.
    """

    name: str = ""  # as the config gave it
    horizon: Positive = 1.0
    steps: GridSteps = 100

    state_names: ClassVar[Any]
    action_names: ClassVar[Any]
    shocks: ClassVar[Any]  # standard normals a step
    action_scale: ClassVar[Any]  # a typical action: one number, or one for each

    action_bounds: ClassVar[Any] = None  # (low, high), each None, a number or one for each action
    hidden_names: ClassVar[Sequence[str]] = ()  # state variables that no learner sees
    state_scales: ClassVar[Sizes | None] = None  # by default, measured in a pilot run
    baselines: ClassVar[Sequence[str]] = ("idle",)  # methods from (time, state) to an action
    # Whether an action means the same on any grid, as a speed or a quote does and a lot does not.
    actions_are_rates: ClassVar[bool] = False
    must_be_solved: ClassVar[Any] = False  # whether to refuse settings that have no exact answer

    @property
    def dt(self) -> float:
        return self.horizon / self.steps

    @property
    def fewest_steps(self) -> int:
        """The coarsest valid grid, to which `training.steps` is raised."""
        return 1

    def start(self) -> Vector:
        """The first state."""
        raise NotImplementedError

    def step(
        self, time: "Array", state: "Array", action: "Array", shock: "Array"
    ) -> tuple[Vector, Number]:
        """The next state, and the reward on the way."""
        raise NotImplementedError

    def final_reward(self, state: "Array") -> Number:
        raise NotImplementedError

    def idle(self, time: "Array", state: "Array") -> Vector:
        return [0.0] * len(self.action_names)

    def profit(
        self, time: "Array", state: "Array", action: "Array", shock: "Array"
    ) -> "Number | None":
        """A step's change in wealth, with its noise and no penalties, if P&L is to be reported."""
        return None

    def solve(self) -> tuple[float, PyTree] | None:
        """An answer of the game's own: the optimum's value, and arrays with a row for each step.

        It need not be traceable. With it come `best_action` and `regret`.
        """
        return None

    def best_action(self, row: PyTree, state: "Array") -> Vector:
        raise NotImplementedError

    def regret(self, row: PyTree, state: "Array", action: "Array") -> Number:
        """The expected payoff that `action` gives up: V*(state) − Q*(state, action)."""
        raise NotImplementedError

    @property
    def risk_penalty(self) -> tuple[str, float] | None:
        """The field that charges for holding risk, and a size at which it begins to matter."""
        return None
