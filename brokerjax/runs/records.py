"""The records of a test: each policy's beside the rules', checked against the answer key."""

from collections.abc import Mapping, Sequence

from brokerjax.config.broker_keys import gives_hint
from brokerjax.config.schema import Config
from brokerjax.errors import InputError
from brokerjax.evaluation.gains import paired_gains, summarise_gains
from brokerjax.evaluation.measures import HEADLINE
from brokerjax.evaluation.samples import Sample
from brokerjax.evaluation.statistics import summarise_seeds
from brokerjax.evaluation.withholding import contradiction, without_answer
from brokerjax.runs.causes import refuse_game_fault
from brokerjax.runs.hardware import Hardware
from brokerjax.runs.judge import Judge
from brokerjax.runs.scoring import rule_scores
from brokerjax.settings import Record
from brokerjax.store.folder import RunFolder

Rules = Mapping[str, Sample]


def tested_rules(judge: Judge, config: Config, hardware: Hardware) -> dict[str, Sample]:
    """The reference and the baselines on the test paths. Refuses a game that they find broken."""
    samples = {}
    for name, scores in rule_scores(judge, config, hardware).items():
        samples[name] = judge.sample(scores)
        if not samples[name].is_finite:
            refuse_game_fault(judge, config, hardware, judge.rules[name], scores)
            raise InputError(
                f"On the test paths of {config.game.name}, the rule {name} plays NaN or overflows."
            )
    return samples


def done_record(seed: int, sample: Sample, rules: Rules) -> Record:
    return {
        "seed": seed,
        "status": "done",
        "cause": None,
        "test": sample.summary(),
        **paired_gains(sample, rules),
        "answer_withheld": sample.contradiction(f"seed {seed}"),
    }


def diverged_record(seed: int, cause: str) -> Record:
    return {
        "seed": seed,
        "status": "diverged",
        "cause": cause,
        "test": dict.fromkeys(HEADLINE),
        "payoff_over": {},
    }


def _measures(run: Record) -> Record:
    """What the summary describes, in the form of a test."""
    test, last = run["test"], run.get("last_test") or {}
    own: Record = {k: run[k] for k in ("validation_payoff", "exploration_cost") if k in run}
    intervals = {"validation_payoff": run.get("validation_payoff_ci95") or [None, None]}
    for name in ("payoff", "regret", "lq_loss") if last and run["selection_transitions"] else ():
        own[f"last_{name}"], intervals[f"last_{name}"] = last[name], last["ci95"][name]
    return test | own | {"ci95": test["ci95"] | intervals}


def summary_of(runs: Sequence[Record], learns: bool) -> Record:
    measures = [_measures(run) for run in runs if run["status"] == "done"]
    counts = {"seeds": len(runs), "diverged": len(runs) - len(measures)}
    return summarise_seeds(measures, learns) | counts


def results_of(runs: list[Record], rules: Rules, judge: Judge, learns: bool) -> Record:
    """The part that `train`, `evaluate` and `audit` share. A contradicted key leaves all of it."""
    tests = {name: sample.summary() for name, sample in rules.items()}
    unknown = dict.fromkeys(HEADLINE) | {"ci95": dict.fromkeys(HEADLINE, (None, None))}
    reference = {**judge.description, **tests.pop("reference", unknown)}
    doubts = [judge.withheld, contradiction(rules), *(run.get("answer_withheld") for run in runs)]
    if withheld := next(filter(None, doubts), None):
        reference, runs = without_answer([reference, runs])
        tests = {name: without_answer(test) for name, test in tests.items()}
    return {
        "answer_withheld": withheld,
        "reference": reference,
        "baselines": tests,
        "runs": runs,
        "summary": summary_of(runs, learns),
        "payoff_over": summarise_gains(runs, learns),
    }


def header(config: Config, folder: RunFolder, hardware: Hardware) -> Record:
    start = folder.started_from()
    return {
        "config": config.model_dump(mode="json"),
        "environment": hardware.environment(),
        "uses_reference": config.agent.uses_reference or bool(start and start["uses_reference"]),
        "uses_model": config.agent.uses_model or bool(start and start["uses_model"]),
        "started_from": start,
        "uses_hint": gives_hint(config.agent),
    }
