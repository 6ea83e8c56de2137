"""Train Stable-Baselines3's PPO on a coarse grid of the game, then audit it."""

import sys

import gymnasium
from stable_baselines3 import PPO
from stable_baselines3.common.env_util import make_vec_env
from stable_baselines3.common.vec_env import VecNormalize

import brokerjax
import brokerjax.adapters.gymnasium

STEPS, LIMIT, TRANSITIONS = 100, 100, int(sys.argv[1]) if sys.argv[1:] else 200_000


def make_env():
    env = gymnasium.make("brokerjax/Broker-v0", steps=STEPS, reward="running")
    return gymnasium.wrappers.RescaleAction(env, -1, 1)


envs = VecNormalize(make_vec_env(make_env, n_envs=8, seed=0), norm_reward=False, clip_obs=100)
model = PPO("MlpPolicy", envs, n_steps=STEPS, batch_size=200, gamma=1, seed=0)
model.learn(TRANSITIONS)


class Trained:
    observation_names = envs.get_attr("observation_names")[0]

    def initial_carry(self, paths):
        return None

    def act(self, carry, observation):
        actions, _ = model.predict(envs.normalize_obs(observation), deterministic=True)
        return carry, LIMIT * actions[:, 0]


audit = brokerjax.audit(Trained(), {"game.steps": STEPS})
print("LQ loss", audit["lq_loss"]["mean"], audit["lq_loss"]["ci95"])
print("Never hedging", audit["baselines"]["no_hedge"]["lq_loss"])
