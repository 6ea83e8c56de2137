"""What the ranking test says of a critic.

Only the centred form counts. Near a good policy every large deviation is worse, so a critic that
merely prefers its policy's own action is always right one-sided.
"""

from brokerjax.settings import Record


def verdict(centred: Record) -> Record:
    accuracy, (low, high) = centred["accuracy"], centred["ci95"]
    # Below a half, even a coin would beat the empty critic.
    bar = max(centred["accuracy_without_critic"], 0.5)
    if low > bar:
        quality = "is reliable" if accuracy >= 0.9 else "beats having no critic but often errs"
    else:
        quality = "is worse than no critic" if high < bar else "cannot be told from no critic"
    return {
        "beats_no_critic": bool(low > bar),
        "verdict": f"At ranking nearby actions the critic {quality}: {accuracy:.1%} right in "
        f"centred pairs, against {centred['accuracy_without_critic']:.1%} without it.",
    }
