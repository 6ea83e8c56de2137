"""Config section `agent`, one class for each algorithm. docs/agents.md explains every key."""

from typing import Annotated, get_args

from pydantic import Field

from brokerjax.agents.settings import model_based, off_policy, offline, on_policy
from brokerjax.agents.settings.common import AgentSettings

_Agents = (
    on_policy.PPOSettings
    | on_policy.ReinforceSettings
    | on_policy.A2CSettings
    | on_policy.A3CSettings
    | on_policy.TRPOSettings
    | off_policy.DDPGSettings
    | off_policy.TD3Settings
    | off_policy.SACSettings
    | off_policy.DQNSettings
    | offline.BCSettings
    | offline.BCQSettings
    | offline.CQLSettings
    | offline.IQLSettings
    | offline.OfflineTD3Settings
    | model_based.HedgeSettings
    | model_based.APGSettings
    | model_based.SupervisedSettings
    | model_based.CertaintyEquivalentSettings
    | model_based.KalmanSettings
    | model_based.SwitchingSettings
    | model_based.RecalibrateSettings
)
AnyAgentSettings = Annotated[_Agents, Field(discriminator="name")]
AGENT_SETTINGS: dict[str, type[AgentSettings]] = {
    section.model_fields["name"].default: section for section in get_args(_Agents)
}
