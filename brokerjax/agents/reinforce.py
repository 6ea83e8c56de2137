"""REINFORCE (Williams 1992): the policy gradient from whole returns."""

from brokerjax.agents.on_policy import OnPolicy
from brokerjax.agents.settings.on_policy import ReinforceSettings


class Reinforce(OnPolicy):
    """With λ = 1 the errors sum to the return less the baseline, so nothing is bootstrapped."""

    settings: ReinforceSettings

    def lambdas(self, decisions: int) -> tuple[float, float]:
        return 1.0, 1.0
