"""Stable-Baselines3's own PPO on the published protocol, as a check on `paper-no-midprice`.

The Gymnasium environment shows no midprice. A seed takes most of an hour of one core.
"""

import argparse
import time
from pathlib import Path
from typing import Any

import gymnasium
import numpy as np
import torch
from stable_baselines3 import PPO

import brokerjax
import brokerjax.adapters.gymnasium
from brokerjax.broker.game import Broker
from brokerjax.store.files import to_json


class Audited:
    def __init__(self, model: PPO, names: tuple[str, ...]) -> None:
        self._model, self.observation_names = model, names

    def initial_carry(self, paths: int) -> None:
        return None

    def act(self, carry: None, observation: np.ndarray) -> tuple[None, np.ndarray]:
        return carry, self._model.predict(observation, deterministic=True)[0]

    def value(self, carry: None, observation: np.ndarray) -> np.ndarray:
        """`audit` adds the terminal reward to this, which must then give the critic's own Q."""
        with torch.no_grad():
            later = self._model.policy.predict_values(torch.as_tensor(observation))[:, 0].numpy()
        held = np.float64(observation[:, self.observation_names.index("broker_inventory")])
        return self._model.gamma * np.float64(later) - Broker().broker_terminal_penalty * held**2


def one_seed(seed: int, transitions: int, out: Path) -> dict[str, Any]:
    env, stored = gymnasium.make("brokerjax/Broker-v0", reward="running"), out / f"seed-{seed}.zip"
    if not stored.exists():
        same_but_faster = {"eps": 1e-5, "fused": True}
        networks = {"activation_fn": torch.nn.ReLU, "optimizer_kwargs": same_but_faster}
        model = PPO("MlpPolicy", env, policy_kwargs=networks, seed=seed)
        began = time.process_time()
        model.learn(transitions)
        model.seconds = time.process_time() - began
        model.save(stored)
    model = PPO.load(stored)
    policy = Audited(model, env.get_wrapper_attr("observation_names"))
    audit = brokerjax.audit(policy, "evaluation.paths=250")
    return {
        "seed": seed,
        "transitions": model.num_timesteps,
        "seconds": model.seconds,
        **{name: audit[name] for name in ("payoff", "lq_loss", "action_rmse")},
        "centred": audit["ranking"]["centred"],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    parser.add_argument("--transitions", type=int, default=4_000_000)
    options = parser.parse_args()
    torch.set_num_threads(1)
    torch.set_flush_denormal(True)
    torch.distributions.Distribution.set_default_validate_args(False)
    options.out.mkdir(parents=True, exist_ok=True)
    runs = [one_seed(seed, options.transitions, options.out) for seed in options.seeds]
    (options.out / "runs.json").write_text(to_json(runs))
    print(to_json(runs))


if __name__ == "__main__":
    main()
