import pytest

from brokerjax.reporting.markup import latex, markdown
from brokerjax.reporting.numbers import estimate
from brokerjax.reporting.tables import Table


@pytest.mark.parametrize(
    ("mean", "reach", "text"),
    [
        (1694.0, 951, "1690 ± 950"),
        (0.002305, 0.000871, "0.00231 ± 0.00087"),
        (-32.94, 3.46, "-32.9 ± 3.5"),
        (0.1213, 0.0996, "0.12 ± 0.10"),
        (-0.0001, 0.5, "0.00 ± 0.50"),
        (4.2911e-7, 1.23e-8, "(4.29 ± 0.12)e-7"),
        (36_612.0, 3712, "36600 ± 3700"),
        (5.0, 0, "5"),
    ],
)
def test_a_figure_is_rounded_to_its_interval(mean, reach, text):
    assert estimate(mean * (1 + 1e-12), [mean - reach, mean + reach]) == text


def test_a_lopsided_interval_is_spelt_out():
    assert estimate(0.01019, [0, 0.0231]) == "0.010 [0.000, 0.023]"
    assert estimate(0.23, [0, 0.47]) == "0.23 [0.00, 0.47]"  # ± would reach below zero


TABLE = Table("50% #1", ["a_b"], [["[x] | <b>$y$\n\\input{z} & 1 ± 2"]])


def test_users_text_stays_text():
    assert r"| \[x\] \| \<b\>\$y\$ \\input{z} \& 1 ± 2 |" in markdown(TABLE).splitlines()
    assert (
        r"{[}x] \textbar{} \textless{}b\textgreater{}\$y\$ "
        r"\textbackslash{}input\{z\} \& 1 $\pm$ 2 \\"
    ) in latex(TABLE).splitlines()
    assert r"\caption{50\% \#1.}" in latex(TABLE)
