import ast
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner
from upstream.sink_checkout import MATH, write_checkout

import opkit
from opkit.cli import main
from opkit.upstream.sunk import API_INFO, DOCS
from whole_checkout import commit


@pytest.fixture
def root(tmp_path):
    return write_checkout(tmp_path)


def contents(root: Path):
    return {path: path.read_bytes() for path in root.rglob("*") if path.is_file()}


def sunk(root, api, **options):
    opkit.sink(api, checkout=root, **options).raise_for_failures()
    return next(each for each in yaml.safe_load((root / API_INFO).read_text()) if each["op"] == api)


@pytest.mark.parametrize(
    ("api", "said"),
    [
        ("log2", "scenario 1"),
        ("paddle.logsumexp", "scenario 2"),
        ("argmax", "scenario 3"),
        ("swapped", "in the order (y, x)"),
        ("join", "only plain tensors, while `x` is a list"),
        ("frac", "several ops"),
        ("neg", '@param_one_alias(["x", "input"])'),
    ],
)
def test_an_older_checkout_is_analysed_and_not_written(root, api, said):
    (root / API_INFO).unlink()
    before = contents(root)
    for flags, status in ((["--dry-run"], 0), ([], 2)):
        result = CliRunner().invoke(main, ["sink", api, "--in", str(root), *flags])
        assert result.exit_code == status
        assert said in result.output
        assert "newer checkout" in result.output
    assert contents(root) == before


def test_a_plain_function_moves_once_with_its_docstring(root):
    entry = sunk(root, "log2")
    assert entry["name"] == ["paddle.log2", "paddle.Tensor.log2", "paddle.lb", "paddle.Tensor.lb"]
    assert entry["args_alias"] == {"use_default_mapping": True}
    text = ast.get_docstring(ast.parse((root / DOCS).read_text()).body[-1])
    assert text.startswith('Gives \\log_2 x, or """ as some say. \\\n')
    assert "The input. Alias: ``input``.\n\nKeyword Args:\n    out (" in text
    module = (root / MATH).read_text()
    assert "from paddle._C_ops import log2" in module
    assert "LayerHelper" not in module
    before = contents(root)
    assert "sunk already" in opkit.sink("log2", checkout=root).summary
    assert contents(root) == before


def test_the_functions_names_and_defaults_survive(root):
    assert sunk(root, "tril", aliases={"x": "a"})["args_alias"] == {"x": ["a"], "diagonal": ["k"]}
    for graph in ("dygraph", "static"):
        file = root / f"paddle/phi/ops/yaml/inconsistent/{graph}_ops.yaml"
        assert "int diagonal = 0)" in file.read_text()


def test_an_entry_with_no_alias_has_the_mapping_that_upstream_reads(root):
    assert sunk(root, "deal")["args_alias"] == {"use_default_mapping": False}
    assert "out" not in (root / DOCS).read_text(), "a list of results has none"


def test_work_in_hand_is_not_lost(root):
    commit(root)
    module = root / MATH
    mine = "    # Mine.\n    out = _C_ops.tril(x, k)\n"
    text = module.read_text().replace("    out = _C_ops.tril(x, k)\n", mine)
    module.write_text(f"{text}\n\nin_hand = [ 1,2 ]\n")
    assert "keeps a copy" not in repr(opkit.sink("log2", checkout=root))
    assert "keeps a copy" in repr(opkit.sink("tril", checkout=root))
    assert mine in (root / ".opkit/tril/before_sinking.py").read_text()
    assert "in_hand = [ 1,2 ]" in module.read_text()


def test_a_pre_process_throws_until_it_is_ported(root):
    (root / "python/paddle/other.py").write_text("_C_ops.logsumexp(x, [0], False, True)\n")
    notes = opkit.sink("logsumexp", checkout=root, dry_run=True).notes
    assert "is pre-processed. Check its calls in python/paddle/other.py." in "".join(notes)
    entry = sunk(root, "logsumexp")
    assert entry["pre_process"] == {"func": "LogsumexpPreProcess(x, axis, reduce_all)"}
    source = (root / "paddle/fluid/pybind/arg_pre_process.cc").read_text()
    assert source.count("PADDLE_THROW") == source.count("not axis") == 2
    assert "import Sequence" in (root / DOCS).read_text()
    assert "Sequence" not in (root / MATH).read_text()


def test_a_mapper_parses_every_spelling(root):
    assert sunk(root, "argmax")["args_mapper"] == {"func": "ArgmaxMapper"}
    source = (root / "paddle/fluid/pybind/args_mapper.cc").read_text()
    assert source.count('{"axis", "dim"}') == source.count("PADDLE_THROW") == 2
    assert "pir::Value* axis" in source
    assert "*/" not in source


@pytest.mark.parametrize(
    ("api", "aliases", "said"),
    [
        ("../x", {}, "not the name"),
        ("absent", {}, "no API called"),
        ("log2", {"y": "other"}, "no parameter"),
        ("log2", {"x": 'a"]'}, "no Python name"),
        ("tril", {"x": "k"}, "already"),
    ],
)
def test_bad_requests_are_refused(root, api, aliases, said):
    with pytest.raises(opkit.OpkitError, match=said):
        opkit.sink(api, checkout=root, aliases=aliases)


def test_the_three_string_form_of_the_docs_is_refused(root):
    (root / DOCS).write_text("def add_doc_and_signature(name, text, signature): ...\n")
    with pytest.raises(opkit.OpkitError, match="takes strings"):
        opkit.sink("log2", checkout=root)


def test_what_is_left_to_port_is_still_told_after_the_checkout_has_moved(root):
    first = opkit.sink("logsumexp", checkout=root).notes
    again = opkit.sink("logsumexp", checkout=root.rename(root.with_name("moved"))).notes
    (to_port,) = [note for note in first if note.startswith("Port this")]
    assert to_port in again
