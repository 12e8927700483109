"""What is timed, and how it is shown. No time is held against a figure."""

import pytest

from folders import opkit, plant
from opkit import BuildError, CheckFailed, Op, OpkitError


def series(benchmark):
    return {(point.series, point.stage) for point in benchmark.points}


def test_an_op_is_timed_beside_the_built_in_and_both_references(example):
    benchmark = example("trace").benchmark(sizes=[100, 5000, 10**10])
    both = {(n, s) for n in ("trace", "paddle.trace", "torch") for s in ("forward", "backward")}
    assert series(benchmark) == both | {("NumPy", "forward")}
    small, large = sorted({point.elements for point in benchmark.points})
    assert 100 <= small < 5000 <= large
    assert all(point.seconds > 0 for point in benchmark.points)
    assert "The size 10,000,000,000 is left out" in str(benchmark)
    assert "its kernel alone" in str(benchmark)
    assert "data:image/png;base64,iVBOR" in benchmark._repr_html_()


def test_a_built_in_is_timed_by_the_command(tmp_path):
    op = Op.new(tmp_path / "tanh", args="(Tensor x)", builtin="paddle.tanh")
    (op.path / "reference.py").write_text("def torch_reference(x): raise NotImplementedError")
    done = opkit("benchmark", op.path, "--size=64", "--html", tmp_path / "plot.html")
    assert done.returncode == 0, done.stderr
    assert "backward" in done.stdout and "No torch forward from 72 elements on" in done.stdout
    assert "<img" in (tmp_path / "plot.html").read_text()


def test_an_op_with_no_tensor_needs_cases(example):
    op = example("triu_indices")
    with pytest.raises(OpkitError, match="has no tensor to grow"):
        op.benchmark()
    benchmark = op.benchmark(cases=[{"row": n, "col": n, "offset": 0} for n in (4, 40)])
    assert {point.elements for point in benchmark.points} == {4 * 5, 40 * 41}


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"dtype": "int8"}, "dtype must be one of float32, float64"),
        ({"sizes": [0]}, "whole numbers above 0"),
        ({"sizes": [10**10]}, "the limit is"),
    ],
)
def test_a_bad_request_is_named(softclip, options, words):
    with pytest.raises(OpkitError, match=words):
        softclip.benchmark(**options)


@pytest.mark.parametrize(("code", "error"), [("std::abort();", CheckFailed), ("oops;", BuildError)])
def test_a_broken_op_is_not_timed(softclip, code, error):
    place = plant(softclip, code)
    with pytest.raises(error, match=place):
        softclip.benchmark()
