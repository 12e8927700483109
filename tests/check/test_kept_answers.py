"""A reference's answers are kept between checks, and never outlive what they depend on."""

import os
import sys
from contextlib import closing

import numpy as np
import pytest

from folders import edit, failed_checks
from opkit.base import cache
from opkit.base.files import digest
from opkit.check.cases.given import given_case
from opkit.check.oracle.purity import fingerprint_of, installations
from opkit.check.oracle.references import References
from opkit.spec.draft import Draft
from opkit.spec.sources import SourceFile

SPEC = Draft(name="scale", args="(Tensor x)", builtin="paddle.scale").to_spec()


def write_reference(folder, factor, head="", source="numpy_reference"):
    text = f"import numpy as np\n{head}\ndef {source}(x):\n    return x * {factor}\n"
    (folder / "reference.py").write_text(text)


def overwrite(file, text):
    """Leaves the size and the time as they were, as a quick edit or `cp -p` can."""
    before = file.stat()
    file.write_text(text)
    assert file.stat().st_size == before.st_size
    os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))


def ask(folder, x=1.0, spec=SPEC, timeout=60):
    """Gives what a new check would be told of x, and whether a worker was asked for that."""
    file = SourceFile.read(folder / "reference.py")
    with closing(References(spec, file, timeout)) as references:
        case = given_case(spec, {"x": np.array([x])})
        (opinion,) = references.expect(case).opinions
        return opinion.narrow[0].item(), references._worker._child is not None


def store_of(folder):
    return cache.place_of("answers", digest(str(folder / "reference.py")))


@pytest.mark.unit
def test_an_answer_is_kept_for_the_same_input_alone(tmp_path):
    write_reference(tmp_path, 2)
    assert ask(tmp_path) == (2, True)
    assert ask(tmp_path) == (2, False)
    assert ask(tmp_path, x=4.0) == (8, True)


@pytest.mark.unit
def test_an_edit_of_the_reference_counts(tmp_path):
    write_reference(tmp_path, 2)
    ask(tmp_path)
    file = tmp_path / "reference.py"
    overwrite(file, file.read_text().replace("* 2", "* 3"))
    assert ask(tmp_path) == (3, True)
    assert len(list(store_of(tmp_path).iterdir())) == 1


@pytest.mark.unit
def test_an_edit_of_a_helpers_helper_counts(tmp_path):
    write_reference(tmp_path, "FACTOR", "from first import FACTOR")
    (tmp_path / "first.py").write_text("from second import FACTOR")
    (tmp_path / "second.py").write_text("FACTOR = 2")
    ask(tmp_path)
    assert ask(tmp_path) == (2, False)
    overwrite(tmp_path / "second.py", "FACTOR = 3")
    assert ask(tmp_path) == (3, True)


@pytest.mark.unit
def test_a_helper_that_is_saved_as_a_check_begins_leaves_no_answer_under_its_old_text(tmp_path):
    write_reference(tmp_path, "FACTOR", "from helper import FACTOR")
    (tmp_path / "helper.py").write_text("FACTOR = 2")
    with closing(References(SPEC, SourceFile.read(tmp_path / "reference.py"), 60)) as references:
        (tmp_path / "helper.py").write_text("FACTOR = 3")
        references.expect(given_case(SPEC, {"x": np.array([1.0])}))
    (tmp_path / "helper.py").write_text("FACTOR = 2")
    assert ask(tmp_path) == (2, True)


@pytest.mark.unit
def test_a_new_file_that_hides_a_library_counts(tmp_path):
    write_reference(tmp_path, "statistics.mean([2, 2])", "import statistics")
    assert ask(tmp_path)[0] == 2
    (tmp_path / "statistics.py").write_text("def mean(numbers):\n    return 3\n")
    assert ask(tmp_path) == (3, True)


@pytest.mark.unit
def test_an_edit_of_the_spec_counts(tmp_path):
    write_reference(tmp_path, 2)
    ask(tmp_path)
    other = Draft(name="scale", args="(Tensor x)", output="Tensor(y)", builtin="paddle.scale")
    assert ask(tmp_path, spec=other.to_spec()) == (2, True)


@pytest.mark.unit
def test_an_upgrade_of_a_library_counts(tmp_path, monkeypatch):
    monkeypatch.delitem(sys.modules, "scipy", raising=False)
    (tmp_path / "scipy").mkdir()
    (tmp_path / "scipy/__init__.py").write_text("__version__ = '1'")
    without = installations()
    monkeypatch.syspath_prepend(tmp_path)
    first = installations()
    (tmp_path / "scipy/__init__.py").write_text("__version__ = '1.1'")
    assert len({without, first, installations()}) == 3


@pytest.mark.unit
@pytest.mark.parametrize(
    ("factor", "head"),
    [
        ("float(open({file!r}).readline())", ""),
        ("np.loadtxt({file!r})", ""),
        ("FACTOR", "FACTOR = np.fromfile({file!r}, sep=' ')"),
        ("table({file!r})", "from numpy import genfromtxt as table"),
        ("float(pathlib.Path({file!r}).read_text())", "import pathlib"),
        ("getattr(np, 'load' + 'txt')({file!r})", ""),
    ],
)
def test_a_reference_that_reads_a_file_is_always_asked(tmp_path, factor, head):
    file = tmp_path / "factor.txt"
    file.write_text("2")
    write_reference(tmp_path, factor.format(file=str(file)), head.format(file=str(file)))
    assert ask(tmp_path)[0] == 2
    overwrite(file, "3")
    assert ask(tmp_path) == (3, True)


@pytest.mark.unit
@pytest.mark.parametrize(
    ("factor", "head"),
    [
        ("np.random.default_rng().random()", ""),
        ("np.random.random()", ""),
        ("FACTOR", "from numpy.random import uniform\nFACTOR = uniform()"),
        ("random.random()", "import random"),
        ("time.time()", "import time"),
        ("len(os.environ)", "import os"),
        ("hash('text')", ""),
        ("factor()", "def factor():\n    from helper import FACTOR\n    return FACTOR"),
        ("inner.FACTOR", "from package import inner"),
    ],
)
def test_a_reference_that_may_depend_on_anything_else_is_always_asked(tmp_path, factor, head):
    (tmp_path / "package").mkdir()
    for name in ("helper.py", "package/inner.py"):
        (tmp_path / name).write_text("FACTOR = 2")
    write_reference(tmp_path, factor, head)
    ask(tmp_path)
    assert ask(tmp_path)[1]


@pytest.mark.parametrize("draw", ["torch.empty(()).uniform_()", "torch.bernoulli(x * 0 + 0.5)"])
def test_a_reference_for_which_torch_draws_is_always_asked(tmp_path, draw):
    write_reference(tmp_path, draw, "import torch", "torch_reference")
    ask(tmp_path)
    assert ask(tmp_path)[1]


@pytest.mark.unit
def test_drawing_from_the_generator_of_prepare_is_pure(tmp_path):
    text = b"def prepare(rng, x):\n    return {'x': rng.random(x.shape)}\n"
    assert fingerprint_of(SourceFile(tmp_path / "reference.py", text), "")


@pytest.mark.unit
@pytest.mark.parametrize("damage", ["emptied", "garbage", "one bit", "removed"])
def test_a_damaged_store_is_not_believed_and_heals(tmp_path, damage):
    write_reference(tmp_path, 1.2345)
    ask(tmp_path)
    (file,) = store_of(tmp_path).iterdir()
    content, answer = file.read_bytes(), np.float64(1.2345).tobytes()
    assert answer in content
    if damage == "removed":
        file.unlink()
    elif damage == "one bit":
        file.write_bytes(content.replace(answer, np.float64(-1.2345).tobytes()))
    else:
        file.write_bytes(b"" if damage == "emptied" else b"x" * len(content))
    assert ask(tmp_path) == (1.2345, True)
    ask(tmp_path)
    assert ask(tmp_path) == (1.2345, False)


@pytest.mark.unit
def test_a_kept_answer_counts_as_long_as_it_first_took(tmp_path):
    """Otherwise a slow reference would be given larger cases the second time."""
    write_reference(tmp_path, "sum(range(10**6))")
    ask(tmp_path)
    with closing(References(SPEC, SourceFile.read(tmp_path / "reference.py"), 60)) as references:
        references.expect(given_case(SPEC, {"x": np.array([1.0])}))
        assert references._seconds_saved > 0


def test_a_verdict_follows_the_reference_there_and_back(softclip):
    first = softclip.check(quick=True)
    assert softclip.check(quick=True).results == first.results
    edit(softclip, "reference.py", "(x / limit) * limit", "(x / limit) * limit * 2")
    assert failed_checks(softclip.check(quick=True)) == {"forward", "backward"}
    edit(softclip, "reference.py", "(x / limit) * limit * 2", "(x / limit) * limit")
    assert softclip.check(quick=True).passed
