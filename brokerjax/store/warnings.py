"""What a reader of a run's results must not miss, in sentences."""

from brokerjax.settings import Record


def divergence_of(results: Record) -> str | None:
    if not (seeds := [run for run in results["runs"] if run["status"] == "diverged"]):
        return None
    count = f"{len(seeds)} of {len(results['runs'])} seeds diverged"
    return f"{count}. Seed {seeds[0]['seed']}: {seeds[0]['cause']}"


def warnings_of(results: Record) -> list[str]:
    found = [divergence_of(results)]
    if reason := results["answer_withheld"]:
        found.append(f"No regret is reported. {reason}")
    idle = [run for run in results["runs"] if run.get("untrained") and run["status"] == "done"]
    if idle:
        found.append(
            f"In {len(idle)} of {len(results['runs'])} seeds the actor never got a gradient, so "
            "its policy is still the untrained one. Either the run ended within "
            "agent.critic_warmup_updates, or exploring changed no reward: raise action_scale or "
            "agent.exploration, or check that the reward depends on the action."
        )
    return list(filter(None, found))
