"""reference.py and api.py may import their own helpers, and are blamed for what they do wrong."""

import os
import py_compile

import paddle
import pytest

from folders import finding_of
from opkit import Op, OpkitError
from python_ops import python_op

NUMPY = "def numpy_reference(x):\n    return abs(x)\n"


def make(folder, **sources):
    op = Op.new(folder, args="(Tensor x)", builtin="paddle.abs", dtypes=["float32"])
    for name, text in sources.items():
        (op.path / f"{name}.py").write_text(text)
    return op


@pytest.mark.parametrize("ending", ["sys.exit(0)", "os._exit(0)", "os.abort()"])
@pytest.mark.parametrize(
    ("text", "blamed"),
    [
        ("END", "import"),
        ("def numpy_reference(x):\n    return abs(x) if x.ndim else END", "numpy_reference"),
        ("def torch_reference(x):\n    return abs(x) if x.ndim else END", "torch_reference"),
        ("def verify(outputs, x):\n    END", "verify"),
        ("def prepare(rng, x):\n    END", "prepare"),
        ("def cases():\n    yield END", "cases"),
    ],
)
def test_a_reference_that_ends_its_process_is_blamed(tmp_path, text, blamed, ending):
    op = make(tmp_path, reference=f"import os, sys\n{NUMPY}{text.replace('END', ending)}\n")
    with pytest.raises(OpkitError, match=rf"reference\.py.*{blamed}") as error:
        op.check(quick=True)
    assert "ended its process" in str(error.value) or "SystemExit" in str(error.value)
    assert "opkit-" not in str(error.value).replace(str(tmp_path), "")


def test_a_crash_in_torch_costs_only_its_case_unless_it_is_on_most_cases(tmp_path):
    text = (
        "import ctypes\ndef torch_reference(x):\n    return abs(x) if {} else ctypes.string_at(0)"
    )
    report = make(tmp_path / "some", reference=text.format("x.ndim")).check(quick=True)
    assert report.passed, report
    assert any(row.status == "skip" and "crashed" in row.detail for row in report.results)
    with pytest.raises(OpkitError, match="torch_reference ended its process: SIGSEGV"):
        make(tmp_path / "most", reference=text.format("x.numel() < 2")).check(quick=True)


@pytest.mark.parametrize(
    "text",
    [
        "def numpy_reference(x):\n    return endless()",
        "def verify(outputs, x):\n    endless()",
        "def prepare(rng, x):\n    endless()",
        "def cases():\n    yield endless()",
        "import torch\nclass Abs(torch.autograd.Function):\n"
        "    forward = staticmethod(lambda context, x: abs(x))\n"
        "    backward = staticmethod(lambda context, gradient: endless())\n"
        "torch_reference = lambda x: Abs.apply(x)",
    ],
)
def test_endless_recursion_is_no_refusal(tmp_path, text):
    op = make(tmp_path, reference=f"def endless():\n    return endless()\n{NUMPY}{text}\n")
    with pytest.raises(OpkitError, match=r"reference\.py:2: .* recurses without end"):
        op.check(quick=True)


def test_a_function_may_import_a_helper_and_sees_each_edit(tmp_path):
    reference = "def numpy_reference(x):\n    import helper\n    return helper.compute(x)\n"
    helper = "def compute(x):\n    from parts import sign\n    return sign.VALUE * abs(x)\n"
    op = make(tmp_path, reference=reference, helper=helper)
    (op.path / "parts").mkdir()
    sign = op.path / "parts/sign.py"
    sign.write_text("VALUE = +1\n")
    assert op.check(quick=True).passed
    assert not list(op.path.rglob("__pycache__"))
    # Python would trust this bytecode, since the edit keeps the source's size and time.
    py_compile.compile(sign)
    status = sign.stat()
    sign.write_text("VALUE = -1\n")
    os.utime(sign, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert not op.check(quick=True).passed
    sign.write_text("VALUE = 1\nVALUE.nothing\n")
    with pytest.raises(OpkitError, match=r"parts/sign\.py:2: numpy_reference raised Attribute"):
        op.check(quick=True)
    sign.write_text("VALUE = 1\n", encoding="utf-16")
    with pytest.raises(OpkitError, match=r"sign\.py is not UTF-8"):
        op.check(quick=True)


def test_two_ops_in_one_process_keep_their_own_helpers(tmp_path):
    spec = "format: 1\nforward: {op: shift, args: (Tensor x), output: Tensor(out)}\n"
    api = "from helper import A\ndef shift(x):\n    import helper\n    return x + A + helper.A\n"
    functions = []
    for name, amount in (("one", 1), ("two", 2), ("one", 3)):
        folder = tmp_path / name
        folder.mkdir(exist_ok=True)
        (folder / "op.yaml").write_text(f"{spec}dtypes: [float32]\n")
        (folder / "api.py").write_text(api)
        (folder / "helper.py").write_text(f"A = {amount}\n")
        functions.append(Op(folder).load())
    assert [float(function(paddle.zeros([]))) for function in functions] == [2, 4, 6]


@pytest.mark.parametrize(
    "reference",
    [
        "from shared import verify",
        "import functools, shared\nverify = functools.partial(shared.verify)",
        "import numpy, shared\nverify = numpy.errstate(all='ignore')(shared.verify)",
    ],
)
def test_verify_need_not_be_a_plain_def(tmp_path, reference):
    shared = "def verify(outputs, x):\n    assert not (outputs[0] {} 0).any()\n"
    op = make(tmp_path, reference=reference, shared=shared.format("<"))
    assert op.check(quick=True).passed
    (op.path / "shared.py").write_text(shared.format(">"))
    detail = finding_of(op.check(quick=True), "forward").detail
    assert "shared.py:2: AssertionError\n    assert not (outputs[0] > 0).any()" in detail


def test_a_reference_may_be_a_librarys_own_function(tmp_path):
    reference = "import numpy, torch\nnumpy_reference = numpy.abs\ntorch_reference = torch.abs\n"
    report = make(tmp_path, reference=reference).check(quick=True)
    assert report.passed, report


def test_inplace_on_a_builtin_without_that_variant_is_the_requests_fault(tmp_path):
    op = Op.new(tmp_path, args="(Tensor x)", builtin="paddle.sign", inplace="(x -> out)")
    (op.path / "reference.py").write_text("from numpy import sign as numpy_reference\n")
    for call in (op.check, lambda: op.load(inplace=True)):
        with pytest.raises(OpkitError, match=r"paddle\.sign has no in-place variant"):
            call()


def test_a_helper_can_be_found_by_its_name_while_a_reference_runs(tmp_path):
    text = "import pickle\nfrom helper import Box\n" + NUMPY.replace(
        "abs(x)", "pickle.dumps(Box()) and abs(x)"
    )
    report = make(tmp_path / "op", helper="class Box: pass", reference=text).check(quick=True)
    assert report.passed, report


@pytest.mark.parametrize(
    "statement",
    ["import my_factor", "import importlib; my_factor = importlib.import_module('my_factor')"],
)
def test_a_module_elsewhere_on_the_path_is_read_afresh_too(tmp_path, monkeypatch, statement):
    module = tmp_path / "library" / "my_factor.py"
    module.parent.mkdir()
    module.write_text("VALUE = 1\n")
    py_compile.compile(module)
    monkeypatch.syspath_prepend(module.parent)
    api = f"{statement}\nf = lambda x: x * my_factor.VALUE"
    op, one = python_op(tmp_path / "f", api, "numpy_reference = lambda x: x"), paddle.ones([])
    assert op.check(quick=True).passed and op.load()(one).item() == 1

    stat = module.stat()
    module.write_text("VALUE = 2\n")
    os.utime(module, ns=(stat.st_atime_ns, stat.st_mtime_ns))
    assert not op.check(quick=True).passed
    assert op.load()(one).item() == 2
