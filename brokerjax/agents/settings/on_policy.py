"""Settings of the policy-gradient agents."""

from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from brokerjax.agents.settings.common import Epochs, ModelFreeSettings, Passes, Return, SpeedCount
from brokerjax.networks.settings import DistributionForm
from brokerjax.settings import Count, NonNegative, Positive, Share, Whole


class OnPolicySettings(ModelFreeSettings):
    sequence_steps: Count = 1
    advantage_scaling: Literal["robust", "standardise", "minibatch"] = "robust"
    distribution: DistributionForm = "gaussian"
    speeds: SpeedCount = 41
    exploration: Positive = 1.8
    final_exploration_share: Positive = 0.2
    lasting_noise_share: Annotated[Positive, Field(le=1)] | None = None
    learn_exploration: bool = False
    tether: Positive | None = None
    entropy_bonus: NonNegative = 0.0
    joint_gradient_clip: bool = False
    critic_warmup_updates: Annotated[Whole, Field(ge=0, le=10**6)] = 0
    shaping: bool = False

    @property
    def opposes_noise(self) -> bool:
        # Opposite twins stray equally far, so their difference says nothing about how far to.
        has_fixed_spread = self.distribution in ("gaussian", "dead_zone")
        return self.paired and has_fixed_spread and not self.learn_exploration

    @property
    def uses_reference(self) -> bool:
        return self.shaping or super().uses_reference

    @property
    def chooses_from_grid(self) -> bool:
        return self.distribution == "softmax"

    @property
    def training_return(self) -> Return:
        return super().training_return._replace(is_shaped=self.shaping)

    @property
    def has_critic(self) -> bool:
        return True

    @property
    def clips_jointly(self) -> bool:
        return self.joint_gradient_clip

    @property
    def passes(self) -> Passes:
        return Passes(sequence_steps=self.sequence_steps)

    @model_validator(mode="after")
    def _sees_enough(self) -> Self:
        self.refuse_single_steps()

        return self


class BootstrappedSettings(OnPolicySettings):
    gae_lambda: Share | None = None
    advantage_memory: Positive = 0.02
    critic_memory: Positive = 0.06


class PPOSettings(BootstrappedSettings):
    algorithm: ClassVar = "brokerjax.agents.ppo:PPO"

    name: str = "ppo"
    epochs: Epochs = 1
    minibatches: Count = 40
    clip_range: Positive = 0.2

    @property
    def passes(self) -> Passes:
        return Passes(self.epochs, self.minibatches, self.sequence_steps)


class ReinforceSettings(OnPolicySettings):
    algorithm: ClassVar = "brokerjax.agents.reinforce:Reinforce"

    name: str = "reinforce"
    baseline: bool = True
    learning_rate: Positive = 1e-3
    paths: Count = 8
    decisions: Count | None = 500
    mirror: bool = False
    exploration: Positive = 0.5

    @property
    def has_critic(self) -> bool:
        return self.baseline

    @model_validator(mode="after")
    def _mirror_needs_a_critic(self) -> Self:
        if self.mirror and not self.baseline:
            raise ValueError("agent.mirror works through the baseline: set one of them otherwise")
        return self


class A2CSettings(BootstrappedSettings):
    algorithm: ClassVar = "brokerjax.agents.a3c:A2C"

    name: str = "a2c"
    momentum: Annotated[NonNegative, Field(lt=1)] = 0.0
    learning_rate: Positive = 3e-3
    paths: Count = 4
    decisions: Count | None = 500
    exploration: Positive = 0.5


class A3CSettings(A2CSettings):
    algorithm: ClassVar = "brokerjax.agents.a3c:A3C"

    name: str = "a3c"
    learning_rate: Positive = 4e-3
    workers: Annotated[Count, Field(le=1024)] = 4

    def transitions_per_update(self, steps: int) -> int:
        return self.workers * super().transitions_per_update(steps)


class TRPOSettings(BootstrappedSettings):
    algorithm: ClassVar = "brokerjax.agents.trpo:TRPO"

    name: str = "trpo"
    learning_rate: Positive = 2e-3
    paths: Count = 8
    decisions: Count | None = 500
    exploration: Positive = 0.5
    epochs: Epochs = 2
    minibatches: Count = 5
    max_kl: Positive = 0.004
    damping: Positive = 0.1
    conjugate_gradient_steps: Epochs = 10

    @property
    def passes(self) -> Passes:
        return Passes(self.epochs, self.minibatches, self.sequence_steps)

    @model_validator(mode="after")
    def _feed_forward(self) -> Self:
        if self.network.lstm:
            raise ValueError("trpo has no recurrent form: set agent.network.lstm=0")
        return self
