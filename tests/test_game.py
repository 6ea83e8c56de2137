import jax
import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import follow, problem_of

from brokerjax.broker.dynamics import BrokerDynamics
from brokerjax.broker.game import EXTENSION_KEYS, Broker
from brokerjax.broker.inferred_flow import infer_flow, nothing_inferred
from brokerjax.game.observation import by_name
from brokerjax.pytrees import take
from brokerjax.rollout.episodes import play, replay_decisions
from brokerjax.rollout.randomness import Stream, draw_shocks, stream_key


@pytest.fixture(autouse=True)
def float64():
    with jax.enable_x64(True):
        yield


def vectors(size, reach):
    return st.lists(st.floats(-reach, reach), min_size=size, max_size=size).map(np.array)


NUMBERS = Broker.model_fields.keys() - {"name", "steps", "action_limit", *EXTENSION_KEYS}
GAMES = st.builds(
    Broker,
    steps=st.integers(1, 5000),
    action_limit=st.none() | st.floats(1, 100),
    **{name: st.floats(1e-4, 5) for name in sorted(NUMBERS)},
)


def step(p, gains, x, action, shock, price_change=0.0):
    dynamics, shock = BrokerDynamics(p), jnp.asarray(shock)[:, None]
    start = dynamics.start(shock)
    state = start._replace(
        x=jnp.asarray(x)[:, None], memory=start.memory | {"price_change": jnp.full(1, price_change)}
    )
    after, outcome = dynamics.step(0, gains, state, jnp.full((1, 1), action), shock)
    return take(after, (..., 0)), take(outcome, 0)


@given(GAMES, vectors(5, 50), vectors(5, 10), vectors(3, 4), vectors(2, 200))
def test_reward_and_price_noise_add_up_to_the_change_in_wealth(p, x, gains, shock, rest):
    price, action = rest
    after, outcome = step(p, gains, x, action, shock, price)

    midprice, speed, informed = p.initial_price + price, outcome.action[0], gains @ x
    trades = [(-speed, -p.execution_cost), (informed, p.informed_fee), (x[4], p.uninformed_fee)]
    cash = sum(sold * (midprice + cost * sold) for sold, cost in trades) * p.dt
    change = cash + after.x[0] * (p.initial_price + after.memory["price_change"]) - x[0] * midprice
    noise = after.x[0] * p.price_volatility * np.sqrt(p.dt) * shock[2]
    penalty = p.broker_running_penalty * x[0] ** 2 * p.dt
    np.testing.assert_allclose(change - penalty, outcome.reward + noise, rtol=1e-9, atol=1e-7)
    np.testing.assert_allclose(outcome.profit, change, rtol=1e-9, atol=1e-7)


def test_a_step_worked_on_paper():
    p = Broker(
        steps=4,
        execution_cost=0.1,
        informed_fee=0.2,
        uninformed_fee=0.3,
        impact=0.5,
        resilience=2,
        broker_running_penalty=3,
        signal_reversion=1,
        flow_reversion=2,
        flow_volatility=4,
        action_limit=8,
    )
    gains = jnp.array([1.0, -1.0, 0.0, 1.0, 0.0])  # the informed trader buys at speed 2

    after, outcome = step(p, gains, [1.0, 2.0, 0.5, 3.0, 4.0], 20.0, jnp.array([1.0, -1.0, 2.0]))

    np.testing.assert_allclose(after.x, [1.5, 2.5, 1.25, 2.75, 0.0])
    assert (outcome.action, outcome.details["drift"]) == (8, 6)
    assert after.memory["price_change"] == pytest.approx(2.5)
    assert after.memory["last_fill_change"] == pytest.approx(0.8)
    cash = (-8 * 100.8 + 2 * 100.4 + 4 * 101.2) / 4
    assert outcome.profit == pytest.approx(cash + 1.5 * 102.5 - 100)
    assert outcome.reward == pytest.approx((-6.4 + 0.8 + 4.8 + 9 - 3) / 4)


def six_paths():
    return draw_shocks(jax.random.key(0), jnp.arange(6), 40, 3)


@pytest.fixture
def episodes():
    p = Broker(steps=40, initial_broker_inventory=2, broker_terminal_penalty=0.7)
    policy = follow(p, np.tile([-3.0, 0, 0, 20, 0.5], (40, 1)))
    return p, play(problem_of(p).dynamics, policy, six_paths())


def test_reward_forms_differ_as_the_model_says(episodes):
    p, played = episodes
    payoff = played.outcomes.reward.sum(0) - 0.7 * played.final_state.x[0] ** 2
    net = (
        played.outcomes.action[..., 0]
        - played.outcomes.details["informed_flow"]
        - played.states.x[:, 4]
    )
    second_order = (net * played.outcomes.details["drift"] - 0.7 * net**2) * p.dt**2

    np.testing.assert_allclose(played.rewards("terminal").sum(0), payoff)
    np.testing.assert_allclose(played.rewards("running").sum(0), payoff + 0.7 * 2**2)
    np.testing.assert_allclose(
        played.rewards("running") - played.rewards("first_order"), second_order, atol=1e-12
    )


def test_a_mirrored_step_reflects_the_shock_and_nothing_else(episodes):
    p, played = episodes
    again = replay_decisions(problem_of(p).dynamics, ("time", *p.state_names), played, -six_paths())
    mirrored, real = again.observations[:-1], played.observations[1:]

    np.testing.assert_allclose(mirrored[..., :4], real[..., :4], atol=1e-12)
    decay = 1 - np.array([p.signal_reversion, p.flow_reversion]) * p.dt
    expected = decay * played.observations[:-1, :, 4:]
    np.testing.assert_allclose((mirrored + real)[..., 4:] / 2, expected, atol=1e-12)
    assert (mirrored[..., 4:] != real[..., 4:]).all()


def test_a_held_action_moves_the_market_step_by_step(episodes):
    p, _ = episodes
    game, policy = problem_of(p).dynamics, follow(p, np.tile([-3.0, 0, 0, 20, 0.5], (40, 1)))
    held = play(game, policy, six_paths(), hold=8)
    script = jnp.repeat(held.proposed_actions, 8, axis=0)
    scripted = play(
        game, policy, six_paths(), script, decider=lambda carry, _, action: (carry, action)
    )

    assert held.proposed_actions.shape == (5, 6, 1)
    np.testing.assert_allclose(held.states.x, scripted.states.x, atol=1e-12)
    np.testing.assert_allclose(held.rewards("terminal"), scripted.rewards("terminal"))
    np.testing.assert_allclose(held.observations, scripted.observations[::8], atol=1e-12)


def test_the_books_recover_the_informed_flow(episodes):
    p, played = episodes
    books = nothing_inferred(6)
    for n in range(10):
        seen = by_name(("time", *p.state_names), played.observations[n], lockstep=False)
        last_action = played.outcomes.action[n - 1, :, 0] if n else 0
        books = infer_flow(books, seen | {"dt": p.dt, "last_action": last_action})

    np.testing.assert_allclose(
        books.last_informed_flow, played.outcomes.details["informed_flow"][8]
    )
    np.testing.assert_allclose(books.informed_purchases, played.states.x[9, 1])


def test_a_path_is_the_same_in_any_batch_and_streams_never_share_one():
    def shocks(stream, numbers):
        return np.asarray(draw_shocks(stream_key(stream, 0), jnp.array(numbers), 20, 3))

    np.testing.assert_array_equal(shocks(Stream.TEST, [7]), shocks(Stream.TEST, [1, 7])[..., 1:])
    every = np.concatenate([shocks(stream, [0, 1, 2]).ravel() for stream in Stream])
    assert len(np.unique(every)) == every.size
