"""Every kernel against its plain definition, and the definitions against dense formulas."""

import platform
import weakref

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from torch.nn import functional
from torch.testing import assert_close

from coface import ops
from coface.ops._compiler import threads as division
from coface.ops.trials import (
    CELLS,
    SEGMENTS,
    cases,
    every_method,
    outputs_and_gradients,
    random_matrix,
    random_product,
)


@pytest.mark.parametrize("name", cases(1))
@pytest.mark.parametrize(
    ("dtype", "widths", "threads"),
    [
        (torch.float64, (3,), 1),
        pytest.param(torch.float64, (16,), 1, marks=pytest.mark.slow),
        pytest.param(torch.float32, (63, 64), 1, marks=pytest.mark.slow),
        pytest.param(torch.float32, (130,), 2, marks=pytest.mark.slow),
        (torch.float32, (63,), 2),
    ],
)
def test_kernel_matches_plain_definition(name, dtype, widths, threads, monkeypatch):
    torch.set_num_threads(threads)
    monkeypatch.setattr(division, "_WORTH_THREADS", 0)
    tolerance = 1e-10 if dtype == torch.float64 else 2e-5
    for width in widths:
        case, like = cases(width)[name], torch.empty(0, dtype=dtype)
        kernel = outputs_and_gradients(case, like, "auto")
        exact = outputs_and_gradients(case, like.double(), "plain")
        for actual, expected in zip(kernel, exact, strict=True):
            margin = tolerance * expected.abs().max().item()
            assert_close(actual.double(), expected, rtol=0, atol=margin)


@pytest.mark.skipif(platform.machine() not in ("x86_64", "AMD64"), reason="needs an x86 processor")
def test_only_kernels_round_subnormal_numbers_to_zero():
    tiny = torch.full((1, 1), 1e-20)
    assert ops.linear(tiny, tiny).item() == 0
    assert (tiny * tiny).item() > 0


@pytest.mark.parametrize(
    "name",
    ["faded", "linear_attention", "triple_messages", "rowwise", "link_softmax", "weighted_shift"],
)
def test_gradcheck(name):
    function, shapes = cases(3)[name]

    def seeded(*inputs):
        with torch.random.fork_rng(devices=[]):
            result = function(*inputs)
        return tuple(result) if isinstance(result, list) else result

    inputs = [torch.randn(shape, dtype=torch.float64, requires_grad=True) for shape in shapes]
    assert torch.autograd.gradcheck(seeded, inputs, fast_mode=True)


@pytest.mark.parametrize("width", [1, 2, 20, 33])
def test_rows_side_by_side_stay_apart_at_any_count(width):
    @ops.rowwise
    def formula(x, taken, shared):
        return (x * taken + shared).log_softmax(-1) * x.mean(-1, keepdim=True)

    for rows in (0, 1, 7, 8, 9, 21):
        index = ops.Index(np.arange(rows, dtype=np.int32) % 3, 3)

        def function(x, table, shared, index=index):
            return formula(x, ops.Take(table, index), shared)

        case = function, [(rows, width), (3, width), (width,)]
        assert_close(*(outputs_and_gradients(case, torch.ones(1), b) for b in ("auto", "plain")))


def test_long_rows_go_through_a_kernel_piece_by_piece():
    def function(x, deviation):
        return ops.dropout(ops.add_noise(x, deviation), 0.5)

    case = function, [(5, 1433), (5, 1)]
    kernel, plain = (outputs_and_gradients(case, torch.ones(1), b) for b in ("auto", "plain"))
    assert_close(kernel, plain, rtol=1e-4, atol=1e-4)
    assert (
        "Fused"
        in function(torch.ones(5, 1433, requires_grad=True), torch.ones(5, 1)).grad_fn.name()
    )


@pytest.mark.parametrize(
    "formula",
    [
        lambda x, y: x + y.tanh(),
        lambda x, y: x + x * y,
        lambda x, y: y - x,
        lambda x, y: 2 * x + y,
    ],
)
def test_the_gradient_of_the_first_argument_alone(formula):
    x, y = torch.randn(5, 3).double().requires_grad_(), torch.randn(5, 3).double()
    assert torch.autograd.gradcheck(ops.rowwise(formula), (x, y))


def test_a_fused_formula_frees_its_inputs_in_the_backward_pass():
    x = torch.ones(4, 3, requires_grad=True) * 2
    loss, alive = ops.dropout(x, 0.5).sum(), weakref.ref(x)
    del x
    loss.backward()
    assert alive() is None


@given(st.lists(st.integers(0, 50), max_size=12), st.integers(1, 5))
def test_threads_share_all_rows_and_about_equal_entries(counts, parts):
    ptr = np.cumsum([0, *counts])
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(division, "_border", division._border.py_func)
        shares = [division.share_entries.py_func(ptr, part, parts) for part in range(parts)]
    assert [row for rows in shares for row in rows] == list(range(len(counts)))
    costs = np.array(counts, int) + 2
    assert all(costs[rows].sum() <= costs.sum() / parts + costs.max(initial=0) for rows in shares)


def test_factored_shift_is_the_dense_product():
    operator, x = random_product(hollow=True), torch.randn(CELLS, 5).double()
    dense = (operator.outer.to_dense() @ operator.inner.to_dense()).fill_diagonal_(0)
    assert_close(ops.shift(x, operator), dense @ x)
    assert_close(operator.to_dense(), dense)


def test_linear_attention_is_quadratic_attention_within_graphs():
    key, value = torch.rand(CELLS, 6).double(), torch.randn(CELLS, 6).double()
    graph = SEGMENTS.index.on(key.device)
    heads = []
    for k, v in zip(key.chunk(2, 1), value.chunk(2, 1), strict=True):
        weights = k @ k.T * (graph[:, None] == graph)
        heads.append(weights @ v / (weights.sum(1, keepdim=True) + 1e-6))
    assert_close(ops.linear_attention(key, value, SEGMENTS, 2), torch.cat(heads, 1))


def test_layer_norm_is_torchs_at_any_width():
    for width in (1, 7, 600):
        x, gain, bias = torch.randn(9, width), torch.randn(width), torch.randn(width)
        assert_close(ops.layer_norm(x, gain, bias), functional.layer_norm(x, [width], gain, bias))


def test_layer_norm_survives_values_whose_squares_overflow():
    x, gain, bias = 1e25 * torch.randn(9, 7), torch.randn(7), torch.randn(7)
    assert_close(ops.layer_norm(x, gain, bias), functional.layer_norm(x / 1e20, [7], gain, bias))


def test_kernels_pass_nan_on():
    x = torch.tensor([[float("nan"), 1.0]])
    assert ops.linear(x, torch.ones(2, 2), relu=True).isnan().all()
    outputs = every_method(x, x, torch.ones(1, 1), torch.ones(2), 1.0)
    assert all(y.isnan().all() for y in outputs)


def test_dropout_keeps_the_mean_and_is_uncorrelated():
    kept = ops.dropout(torch.ones(4000, 64), 0.3)
    assert (kept == 0).float().mean() == pytest.approx(0.3, abs=0.005)
    assert kept.mean() == pytest.approx(1, abs=0.01)
    assert (torch.corrcoef(kept.T) - torch.eye(64)).abs().max() < 0.07


def test_noise_is_white_and_gaussian():
    noise = ops.add_noise(torch.zeros(4000, 64), torch.tensor(2.0))
    assert stats.kstest(noise.flatten(), stats.norm(scale=2).cdf).pvalue > 0.01
    assert (torch.corrcoef(noise.T) - torch.eye(64)).abs().max() < 0.07
    assert abs((noise[1:] * noise[:-1]).mean()) < 0.03


def test_gains_are_rayleigh_and_differ_by_direction():
    links = ops.as_operator(torch.ones(300, 300), 300)
    gains = ops.faded_shift(torch.eye(300), links, 1.5, ops.new_seed())
    assert stats.kstest(gains.flatten(), stats.rayleigh(scale=1.5 / 2**0.5).cdf).pvalue > 0.01
    above = torch.ones(300, 300).triu(1).bool()
    assert abs(np.corrcoef(gains[above], gains.T[above])[0, 1]) < 0.02


@pytest.mark.parametrize(
    ("operator", "message"),
    [
        (torch.tensor([[0], [3]]), "from 0 to 2"),
        (torch.tensor([[-1], [0]]), "from 0 to 2"),
        (torch.zeros(3, 3, dtype=torch.int64), r"shape \(2, edges\)"),
        (torch.eye(4).to_sparse(), r"shape \(3, 3\)"),
        (torch.eye(3) / 0, "finite"),
        (torch.eye(3, requires_grad=True), "constant"),
        ("lower", "got str"),
    ],
)
def test_malformed_operator(operator, message):
    with pytest.raises((TypeError, ValueError), match=message):
        ops.as_operator(operator, 3)


def test_mismatched_tensors_never_reach_a_kernel():
    x, square = torch.ones(5, 4), random_matrix()
    for call in (
        lambda: ops.shift(x, square),
        lambda: ops.faded_shift(x, square, 1.0, ops.new_seed()),
        lambda: ops.linear(x, torch.ones(3, 2)),
        lambda: ops.linear(x, torch.ones(4, 2), torch.ones(3)),
        lambda: ops.linear(x, torch.ones(4, 2).double()),
        lambda: ops.layer_norm(x, torch.ones(3), torch.ones(4)),
        lambda: ops.add_noise(x, ops.Take(x, SEGMENTS.index)),
        lambda: ops.pair_messages(x, torch.ones(CELLS, 4), square),
        lambda: ops.neighbour_attention(x, x, x, square),
        lambda: ops.linear_attention(x, x, SEGMENTS),
    ):
        with pytest.raises((TypeError, ValueError), match="Expected"):
            call()


def test_formulas_that_differ_in_a_constant_get_their_own_kernels():
    x = torch.ones(2, 3)
    assert [ops.rowwise(lambda x: x * factor)(x).sum() for factor in (2, 3)] == [12, 18]  # noqa: B023
