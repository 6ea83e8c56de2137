"""Tune with Optuna. Only float keys vary, so the training loop is compiled once.

python examples/optuna_study.py [key=value ...]
brokerjax summarise runs/study/* --out runs/study-summary
"""

import sys

import optuna

import brokerjax


def objective(trial: optuna.Trial) -> float:
    tried = {
        "agent.learning_rate": trial.suggest_float("learning_rate", 1e-4, 1e-2, log=True),
        "agent.exploration": trial.suggest_float("exploration", 0.1, 2, log=True),
    }
    out = f"runs/study/{trial.number:03d}"
    metrics = brokerjax.train("execution", "seeds=2", *sys.argv[1:], tried, out=out)
    if metrics["status"] != "done":
        raise optuna.TrialPruned("a seed diverged")
    return metrics["summary"]["validation_payoff"]["mean"]  # test figures must not choose


study = optuna.create_study(direction="maximize", sampler=optuna.samplers.TPESampler(seed=0))
study.optimize(objective, n_trials=12)
print(study.best_trial.number, study.best_params)
