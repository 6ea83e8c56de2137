"""What a game is. docs/your-own-game.md is the guide. Importing this does not import JAX."""

from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple, Self

from pydantic import Field

from brokerjax.errors import InputError
from brokerjax.settings import Count, Positive, Traced

if TYPE_CHECKING:
    from jax import Array

    from brokerjax.games.dynamics import Dynamics

MAX_STEPS = 100_000
GridSteps = Annotated[Count, Field(le=MAX_STEPS)]
RewardForm = Literal["terminal", "running", "first_order"]


class NoAnswer(NamedTuple):
    reason: str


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
    hidden_names: ClassVar[Any] = ()  # state variables that no learner sees
    state_scales: ClassVar[Any] = None  # a typical size for each; else measured in a pilot run
    baselines: ClassVar[Any] = ("idle",)  # methods (time, state) -> action, shown beside results

    @property
    def dt(self) -> float:
        return self.horizon / self.steps

    @property
    def fewest_steps(self) -> int:
        """The coarsest valid grid, to which `training.steps` is raised."""
        return 1

    def start(self) -> Any:
        """The first state."""
        raise NotImplementedError

    def step(
        self, time: "Array", state: "Array", action: "Array", shock: "Array"
    ) -> tuple[Any, Any]:
        """The next state, and the reward on the way."""
        raise NotImplementedError

    def final_reward(self, state: "Array") -> Any:
        raise NotImplementedError

    def idle(self, time: "Array", state: "Array") -> Any:
        return [0.0] * len(self.action_names)

    def profit(self, time: "Array", state: "Array", action: "Array", shock: "Array") -> Any:
        """A step's change in wealth, with its noise and no penalties, if P&L is to be reported."""
        return None

    def solve(self) -> tuple[float, Any] | None:
        """An answer of the game's own: the optimum's value, and arrays with a row for each step.

        It need not be traceable. With it come `best_action` and `regret`.
        """
        return None

    def best_action(self, row: Any, state: "Array") -> Any:
        raise NotImplementedError

    def regret(self, row: Any, state: "Array", action: "Array") -> Any:
        """The expected payoff that `action` gives up: V*(state) − Q*(state, action)."""
        raise NotImplementedError

    # What follows is for games that outgrow the above, as the broker's does.

    reward_forms: ClassVar[tuple[RewardForm, ...]] = ("terminal", "running")
    must_be_solved: ClassVar[bool] = False  # whether settings with no answer key are ill-posed
    network_keys: ClassVar[tuple[str, ...]] = ()  # those of `agent.network` that its encoder reads

    @property
    def shock_groups(self) -> tuple[int, ...]:
        """Each group has its own random stream, so that adding one changes no other."""
        return (self.shocks,)

    @property
    def usual_gap(self) -> float:
        """Between the values of its first action that a critic is asked to rank."""
        import numpy as np

        return float(np.ravel(self.action_scale)[0]) / 2

    def dynamics(self) -> "Dynamics":
        """Raises `InputError` if the game cannot be played."""
        from brokerjax.games.dynamics import StepDynamics

        return StepDynamics.checked(self)

    @property
    def risk_penalty(self) -> tuple[str, float] | None:
        """The field that charges for holding risk, and a size at which it begins to matter."""
        return None

    def simplified(self) -> Self:
        """The nearest game that may have an answer, which controllers and shaping go by."""
        return self

    def own_answer(self) -> Any:
        """An `Answer` or a `NoAnswer`, in place of the usual search for one."""
        return None

    def more_of_the_answer(self) -> dict[str, Any]:
        """What else `solve` prints."""
        return {}

    def own_baselines(self) -> dict[str, Any] | None:
        """Linear rules by name, in place of the methods that `baselines` names."""
        return None

    def own_encoder(self, network: Any) -> Any:
        """An `Encoder`, in place of the one that a pilot run gives."""
        return None

    def seen_names(self, information: str = "full") -> tuple[str, ...]:
        """What an environment shows."""
        if information != "full":
            raise InputError(f"{self.name} has no information={information}. Use hidden_names.")
        return ("time", "dt", *(name for name in self.state_names if name not in self.hidden_names))

    def outside_name(self, name: str) -> tuple[str, float]:
        """What users call something that a policy observes, and how much more they give for it."""
        return name, 0.0
