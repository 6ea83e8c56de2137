"""A run's results as tables of text, shared by the terminal and the HTML report."""

from collections.abc import Sequence
from typing import NamedTuple

from brokerjax.evaluation.measures import MEASURES, shown_in
from brokerjax.reporting.numbers import estimate, number
from brokerjax.settings import Record
from brokerjax.store.warnings import warnings_of


class Table(NamedTuple):
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def _over_paths(label: str, test: Record, names: Sequence[str]) -> list[str]:
    return [label, *(estimate(test[n], test["ci95"][n]) if n in test else "" for n in names)]


def _over_seeds(summary: Record, names: Sequence[str]) -> list[str]:
    found = (summary.get(name, {}) for name in names)
    return ["" if own.get("mean") is None else estimate(own["mean"], own["ci95"]) for own in found]


def labels(names: Sequence[str]) -> list[str]:
    return [MEASURES[name].label for name in names]


def rule_label(name: str, results: Record) -> str:
    is_clipped = name == "reference" and not is_numerical(results["reference"])
    return "clipped reference" if is_clipped else name


def is_numerical(answer: Record) -> bool:
    return answer["answer"] in ("grid", "bracket")


def with_divergence(label: str, counts: Record) -> str:
    diverged, seeds = counts["diverged"], counts["seeds"]
    return f"{label} ({diverged} of {seeds} diverged)" if diverged else label


def fixed_rules(metrics: Record) -> dict[str, Record]:
    known = metrics["reference"]["payoff"] is not None
    reference = {rule_label("reference", metrics): metrics["reference"]} if known else {}
    return reference | metrics["baselines"]


def best_baseline(metrics: Record) -> str | None:
    rules = metrics["baselines"]
    return max(rules, key=lambda name: rules[name]["payoff"], default=None)


def gains_shown(metrics: Record) -> dict[str, Record]:
    """The agent's gain over each rule, best rule first. One seed's interval is over paths alone."""
    gains = sorted(metrics["payoff_over"].items(), key=lambda item: item[1]["mean"])
    return {
        name: gain | {"ci95": gain["ci95_over_paths"]} if None in gain["ci95"] else gain
        for name, gain in gains
    }


def _outcome(gain: Record, diverged: int = 0) -> str:
    low, high = gain["ci95"]
    if high < 0:
        return "worse"
    if diverged:
        return "not reliably better: seeds diverged"
    return "better" if low > 0 else "no clear difference"


def _gain_table(results: Record, gains: Record, note: str, diverged: int = 0) -> Table:
    rows = [
        [rule_label(name, results), estimate(gain["mean"], gain["ci95"]), _outcome(gain, diverged)]
        for name, gain in gains.items()
    ]
    return Table("Payoff gained over each rule", ["rule", "gain", "the policy is"], rows, note)


def _headline(metrics: Record) -> list[str]:
    if is_numerical(metrics["reference"]):
        return ["payoff", "regret"]
    return shown_in("headline") if has_answer(metrics) else ["payoff"]


def _rules(metrics: Record, names: Sequence[str]) -> list[list[str]]:
    return [_over_paths(label, test, names) for label, test in fixed_rules(metrics).items()]


def has_answer(metrics: Record) -> bool:
    return metrics["reference"]["value"] is not None


def _about_hidden(answer: Record) -> str:
    hidden = ", ".join(answer.get("sees_hidden", ()))
    return f" The optimum sees {hidden}, which learners do not." if hidden else ""


def _about_the_answer(answer: Record) -> str:
    if is_numerical(answer):
        how = "is proved to lie" if answer["answer"] == "bracket" else "is estimated to lie"
        said = (
            f"Regret is measured from the {answer['answer']}'s reference, whose expected payoff is "
            f"{answer['value']:.6g}. The optimum {how} up to {answer['value_error']:.2g} above it."
        )
    else:
        value = number(answer["value"])
        said = f"The optimum's expected payoff is {value}; a policy's is that less its regret."
    return said + _about_hidden(answer)


def _about_the_optimum(metrics: Record) -> str:
    if (reference := metrics["reference"])["value"] is not None:
        return _about_the_answer(reference)
    if metrics["answer_withheld"]:
        return "The answer key is withheld, so payoffs are means of the paths' own."
    why = f": {reference['why_no_answer']}" if reference.get("why_no_answer") else ""
    has_reference = reference["payoff"] is not None
    return (
        f"This game has no answer key{why}." + " The reference is the base game's." * has_reference
    )


def _agent_name(metrics: Record) -> str:
    agent = metrics["config"]["agent"]
    return str(agent["name"]) + " (residual critic)" * (agent.get("critic_fit") == "residual")


def main_result(metrics: Record) -> str:
    summary, name = metrics["summary"], "regret" if has_answer(metrics) else "payoff"
    game, said = metrics["config"]["game"]["name"], warnings_of(metrics)
    if summary["diverged"] < summary["seeds"]:
        among = ", among the seeds that did not diverge" * bool(summary["diverged"])
        own = (
            f"{_agent_name(metrics)} has {name} {_over_seeds(summary, [name])[0]} in {game}{among}."
        )
        if gain := gains_shown(metrics).get(rival := best_baseline(metrics) or ""):
            gained = estimate(gain["mean"], gain["ci95"])
            own += f" Over the best simple rule, {rival}, it gains {gained}."
        if is_numerical(metrics["reference"]):
            own += f" {_about_the_answer(metrics['reference'])}"
        said.insert(bool(summary["diverged"]), own)
    return " ".join(said)


def run_tables(metrics: Record) -> list[Table]:
    """The agent beside the reference and the simple rules."""
    summary, main = metrics["summary"], _headline(metrics)
    done = summary["seeds"] - summary["diverged"]
    agent = with_divergence(_agent_name(metrics) + f", mean of {done}" * bool(done), summary)

    def rows(names: Sequence[str]) -> list[list[str]]:
        seeds = [
            _over_paths(f"  seed {run['seed']}", run["test"], names)
            if run["status"] == "done"
            else [f"  seed {run['seed']}", run["status"], *[""] * (len(names) - 1)]
            for run in metrics["runs"]
        ]
        return [
            [agent, *_over_seeds(summary, names)],
            *(seeds if names == main and len(seeds) <= 10 else []),
            *_rules(metrics, names),
        ]

    headline = rows(main)
    if log := metrics.get("log"):
        headline.append(["logging policy, in its log", *_over_seeds(log, main)])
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
        note += " Seeds that diverged are in no mean."
    particular = [
        [MEASURES[name].label, *_over_seeds(summary, [name])]
        for name in shown_in("own")
        if summary.get(name, {}).get("mean") is not None
    ]
    players = [*fixed_rules(metrics).values(), *(run["test"] for run in metrics["runs"])]
    risks = [name for name in shown_in("risk") if any(test.get(name) for test in players)]
    paired = "Each is a difference on common paths, so its interval is the one to judge by."
    if metrics["payoff_over"] and None in next(iter(metrics["payoff_over"].values()))["ci95"]:
        paired += " With one seed it covers the paths alone."
    shown = [
        Table("Test results", ["", *labels(main)], headline, note),
        _gain_table(metrics, gains_shown(metrics), paired, summary["diverged"]),
        Table("Risk", ["", *labels(risks)], rows(risks) if risks else []),
        Table("This agent's own measures", ["", agent], particular),
    ]
    return [table for table in shown if table.rows]


def solution_table(solution: Record) -> Table:
    if is_numerical(solution):
        return Table("A numerical answer", [], [], _about_the_answer(solution))
    note, actions = (
        f"Value {solution['value']:.9g}.{_about_hidden(solution)}",
        solution["action_names"],
    )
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
    overs = {"": "difference", "_over_seeds": "over seeds alone", "_over_paths": "over paths alone"}
    if None in comparison["difference"]["payoff"]["ci95"]:  # one seed says nothing of others
        overs = {"_over_paths": "difference, over paths alone"}
    rows = [
        [
            MEASURES[name].label,
            number(first["summary"][name]["mean"]),
            number(second["summary"][name]["mean"]),
            *(estimate(difference["mean"], difference[f"ci95{over}"]) for over in overs),
        ]
        for name, difference in comparison["difference"].items()
        if MEASURES[name].shown and difference["mean"] is not None
    ]
    names = [
        with_divergence(
            side["folder"] or side["rule"], side | {"seeds": len(side["seeds"]) + side["diverged"]}
        )
        for side in (first, second)
    ]
    note = f"First: {names[0]}. Second: {names[1]}. ± is a 95% interval."
    if first["diverged"] + second["diverged"]:
        note += " Seeds that diverged are in no mean, which flatters their side."
    if is_numerical(comparison["reference"]):
        note += f" {_about_the_answer(comparison['reference'])}"
    if comparison["answer_withheld"]:
        note += f" No regret is reported. {comparison['answer_withheld']}"
    header = ["", "first", "second", *overs.values()]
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
    main, note = _headline(audit), "± is a 95% interval over common test paths."
    rows = [_over_paths("your policy", audit["test"], main), *_rules(audit, main)]
    said = [note, _about_the_optimum(audit), audit["answer_withheld"]]
    if hidden := audit["sees_hidden"]:
        said.append(f"Your policy saw {', '.join(hidden)}, which this game hides from learners.")
    shown = [
        Table("Test results", ["", *labels(main)], rows, " ".join(filter(None, said))),
        _gain_table(audit, audit["payoff_over"], ""),
    ]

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
