"""A run's results as tables of text, shared by the terminal and the HTML report."""

from collections.abc import Sequence
from typing import NamedTuple

from brokerjax.evaluation.measures import MEASURES, shown_in
from brokerjax.reporting.numbers import estimate, number
from brokerjax.settings import Record

_HEADLINE = shown_in("headline")


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def _over_paths(label: str, test: Record, names: Sequence[str]) -> list[str]:
    return [label, *(estimate(test[n], test["ci95"][n]) if n in test else "" for n in names)]


def _over_seeds(summary: Record, names: Sequence[str]) -> list[str]:
    return [estimate(summary[n]["mean"], summary[n]["ci95"]) if n in summary else "" for n in names]


def labels(names: Sequence[str]) -> list[str]:
    return [MEASURES[name].label for name in names]


def fixed_rules(metrics: Record) -> dict[str, Record]:
    known = metrics["reference"]["payoff"] is not None
    return ({"clipped reference": metrics["reference"]} if known else {}) | metrics["baselines"]


def _rules(metrics: Record, names: Sequence[str]) -> list[list[str]]:
    return [_over_paths(label, test, names) for label, test in fixed_rules(metrics).items()]


def has_answer(metrics: Record) -> bool:
    return metrics["reference"]["value"] is not None


def _about_the_optimum(metrics: Record) -> str:
    if (value := metrics["reference"]["value"]) is None:
        has_reference = metrics["reference"]["payoff"] is not None
        return "This game has no answer key." + " The reference is the base game's." * has_reference
    return f"The optimum's expected payoff is {number(value)}; a policy's is that less its regret."


def _agent_name(metrics: Record) -> str:
    agent = metrics["config"]["agent"]
    return str(agent["name"]) + " (residual critic)" * (agent.get("critic_fit") == "residual")


def main_result(metrics: Record) -> str:
    summary, name = metrics["summary"], "regret" if has_answer(metrics) else "payoff"
    label, rival = max(metrics["baselines"].items(), key=lambda rule: rule[1]["payoff"])
    return (
        f"{_agent_name(metrics)} has {name} {_over_seeds(summary, [name])[0]} in "
        f"{metrics['config']['game']['name']}. The best simple rule, {label}, has "
        f"{_over_paths(label, rival, [name])[1]}."
    )


def run_tables(metrics: Record) -> list[Table]:
    """The agent beside the reference and the simple hedges."""
    summary = metrics["summary"]
    agent = f"{_agent_name(metrics)}, mean of {summary['seeds'] - summary['diverged']}"

    def rows(names: Sequence[str]) -> list[list[str]]:
        seeds = [
            _over_paths(f"  seed {run['seed']}", run["test"], names)
            if run["status"] == "done"
            else [f"  seed {run['seed']}", run["status"], *[""] * (len(names) - 1)]
            for run in metrics["runs"]
        ]
        return [
            [agent, *_over_seeds(summary, names)],
            *(seeds if names == _HEADLINE and len(seeds) <= 10 else []),
            *_rules(metrics, names),
        ]

    headline = rows(_HEADLINE)
    if log := metrics.get("log"):
        headline.append(["logging policy, in its log", *_over_seeds(log, _HEADLINE)])
    note = (
        f"Intervals are 95%: over common test paths, and for the mean over its seeds too. "
        f"{_about_the_optimum(metrics)}"
    )
    if choosing := max((run.get("selection_transitions", 0) for run in metrics["runs"]), default=0):
        training = max(run["transitions"] for run in metrics["runs"])
        note += f" A seed took {training:,} transitions to train and up to {choosing:,} to choose."
    if any("scored_in_format" in run for run in metrics["runs"]):
        note += " These were scored on plain paths alone, with penalties in P&L: run `evaluate`."
    if metrics["uses_hint"]:
        note += " The networks were given a known rule as a hint."
    if summary["diverged"]:
        note += f" {summary['diverged']} of {summary['seeds']} seeds diverged and are in no mean."
    particular = [
        [MEASURES[name].label, *_over_seeds(summary, [name])]
        for name in shown_in("own")
        if summary.get(name, {}).get("mean") is not None
    ]
    risks = [
        n
        for n in shown_in("risk")
        if any(t.get(n) is not None for t in fixed_rules(metrics).values())
    ]
    return [
        Table("Test results", ["", *labels(_HEADLINE)], headline, note),
        Table("Risk", ["", *labels(risks)], rows(risks)),
        *([Table("This agent's own measures", ["", agent], particular)] if particular else []),
    ]


def solution_table(solution: Record) -> Table:
    note, actions = f"Value {solution['value']:.9g}.", solution["action_names"]
    if (gains := solution["reference_gains"]) is None:
        return Table("The game's own answer", [], [], note)
    if check := solution.get("grid_check"):
        note += (
            f" The continuous-time rule on this grid has action RMSE {number(check['action_rmse'])}"
            f" and LQ loss {number(check['lq_loss'])}."
        )
    steps, offsets = len(gains), solution["reference_offsets"]
    shown = sorted({0, steps // 2, steps * 9 // 10, steps * 99 // 100, steps - 1})
    rules = {
        n: [(gains[n], offsets[n])] if len(actions) == 1 else zip(gains[n], offsets[n], strict=True)
        for n in shown
    }
    rows = [
        [str(n), action, *map(number, [*own, offset])]
        for n in shown
        for action, (own, offset) in zip(actions, rules[n], strict=True)
    ]
    names = [name.replace("_", " ") for name in solution["state_names"]]
    title = "The best action for each unit of the state"
    return Table(title, ["step", "action", *names, "constant"], rows, note)


def comparison_table(comparison: Record) -> Table:
    first, second = comparison["first"], comparison["second"]
    parts = ("", "_over_seeds", "_over_paths")
    rows = [
        [
            MEASURES[name].label,
            number(first["summary"][name]["mean"]),
            number(second["summary"][name]["mean"]),
            *(estimate(difference["mean"], difference[f"ci95{over}"]) for over in parts),
        ]
        for name, difference in comparison["difference"].items()
        if name != "lq_loss" and difference["mean"] is not None
    ]
    note = f"First: {first['folder']}. Second: {second['folder']}. ± is a 95% interval."
    if diverged := first["diverged"] + second["diverged"]:
        note += f" {diverged} diverged seeds are left out."
    header = ["", "first", "second", "difference", "over seeds alone", "over paths alone"]
    return Table(f"First less second, on {comparison['paths']:,} common paths", header, rows, note)


def _ranking_table(title: str, diagnosis: Record, note: str) -> Table:
    def percent(share: float | None) -> str:
        return "n/a" if share is None else f"{share:.1%}"

    rows = [
        [
            form.replace("_", "-"),
            "{} [{}, {}]".format(*map(percent, [found["accuracy"], *found["ci95"]])),
            percent(found["accuracy_without_critic"]),
            number(found["pearson"]),
            number(found["spearman"]),
            f"{percent(found['decisive']['accuracy'])} of {found['decisive']['count']}",
            percent(found["decisive"].get("accuracy_without_critic")),
        ]
        for form, found in diagnosis["ranking"].items()
    ]
    header = ["", "right [95%]", "no critic", "Pearson", "Spearman", "where decisive", "no critic"]
    return Table(title, header, rows, note)


def audit_tables(audit: Record) -> list[Table]:
    header = ["", *labels(_HEADLINE)]
    rows = [_over_paths("your policy", audit["test"], _HEADLINE), *_rules(audit, _HEADLINE)]
    note = f"± is a 95% interval over common test paths. {_about_the_optimum(audit)}"
    shown = [Table("Test results", header, rows, note)]
    if audit["gains"] and (worst := audit["gains"]["worst"]):
        rows = [list(map(number, error.values())) for error in worst[:10]]
        shown.append(Table("Where each gain is most wrong", list(worst[0]), rows))
    if audit["ranking"]:
        shown.append(_ranking_table("Ranking nearby actions", audit, audit["verdict"]))
    return shown


def diagnosis_tables(diagnosis: Record) -> list[Table]:
    slope, settings = diagnosis["slope_error"], diagnosis["settings"]
    return [
        Table(
            "The critic's slope error, in units of action",
            ["time", "RMS error"],
            [
                list(map(number, row))
                for row in zip(slope["time"], slope["rms_by_time"], strict=True)
            ],
        ),
        _ranking_table(
            f"Ranking actions {settings['gap']:.3g} apart, in {settings['states']} states a seed",
            diagnosis,
            f"Explained variance {number(diagnosis['explained_variance'])}. {diagnosis['verdict']}",
        ),
    ]
