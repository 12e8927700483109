"""A later export or sink shows the whole pull request, and a dry run claims no file."""

import gettext
import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

import opkit
from folders import edit
from folders import opkit as run_opkit
from opkit.base import messages
from opkit.upstream.history import reverted
from opkit_notebooks import practice
from whole_checkout import commit, composed, snapshot

MATH = "python/paddle/tensor/math.py"


@pytest.fixture
def root(tmp_path):
    return practice.checkout(tmp_path / "Paddle")


def doubling(folder):
    return composed(folder, f"def {folder.name}(x):\n    return x + x\n")


def whole_diff(patch):
    return "".join(each.whole for each in patch._whole.files)


def changed_lines(diff):
    return [line for line in diff.splitlines() if line.startswith(("+", "-"))]


def test_a_second_export_shows_the_first_and_marks_what_is_new(root, tmp_path):
    op = doubling(tmp_path / "twice")
    first = op.export(root, verify=False)
    assert "opkit-new" not in first._repr_html_()
    commit(root)
    second = op.export(root, verify=False)
    assert (second.diff, second.files, second.notes) == ("", (), first.notes)
    assert whole_diff(second) == first.diff
    assert "+def twice(" in second._repr_html_() and "opkit-new" not in second._repr_html_()

    edit(op, "api.py", "x + x", "x * 2")
    shown = run_opkit("export", op.path, "--to", root, "--no-verify", "--dry-run").stdout
    whole, new = shown.split("New in this run:\n")
    assert "| +def twice(" in whole and "x + x" not in whole
    assert new.startswith(f"--- a/{MATH}") and "-    return x + x\n+    return x * 2\n" in new
    assert new.endswith("The pull request has 4 files. 1 file would change (dry run).\n")
    third = op.export(root, verify=False)
    assert third.files == (root / MATH,) and third._repr_html_().count("opkit-new") == 1


def test_other_work_in_the_same_files_is_no_part_of_it(root, tmp_path):
    op = doubling(tmp_path / "twice")
    (root / MATH).write_bytes((root / MATH).read_bytes() + b"\n\nIN_HAND = 1\n")
    op.export(root, verify=False)
    doubling(tmp_path / "again").export(root, verify=False)
    opkit.sink("log2", checkout=root)
    lines = [
        line
        for each in op.export(root, verify=False)._whole.files
        if each.path == MATH
        for line in changed_lines(each.whole)
    ]
    assert any("def twice" in line for line in lines)
    assert not [line for line in lines for word in ("again", "log2", "IN_HAND") if word in line]


@pytest.mark.parametrize("history", [None, "{"])
def test_a_ledger_with_no_history_gives_the_pull_request_and_keeps_the_rfc(root, tmp_path, history):
    op = doubling(tmp_path / "twice")
    first = op.export(root, verify=False)
    (file,) = root.glob(".opkit/twice/history-*")
    file.unlink()
    if history:
        file.write_text(history)
    (rfc,) = root.glob(".opkit/twice/*_api_design_*")
    rfc.write_text("My words.")
    second = op.export(root, verify=False)
    assert [root / each.path for each in second._whole.files] == list(first.files)
    assert "+def twice(" in whole_diff(second) and rfc.read_text() == "My words."
    assert f"The RFC has no TODO left. Read it once more: {rfc}" in second.notes


def test_a_second_sink_shows_and_verifies_the_first_until_it_is_ported(root):
    first = opkit.sink("logsumexp", checkout=root)
    before = snapshot(root)
    second = opkit.sink("logsumexp", checkout=root)
    assert (second.diff, second.files, snapshot(root)) == ("", (), before)
    assert (whole_diff(second), second.notes) == (first.diff, first.notes)
    assert second.results == first.results and "scenario 2" in second.summary

    source = root / "paddle/fluid/pybind/arg_pre_process.cc"
    source.write_text(source.read_text().replace("TODO(port)", "Ported \t").replace(":\n", ": \n"))
    third = opkit.sink("logsumexp", checkout=root)
    assert third.notes == first.notes[1:] and "Ported" in whole_diff(third)
    assert not third.passed, "the author's trailing spaces are in the pull request"


def test_a_dry_run_names_no_file_that_is_not_there(root, tmp_path):
    op = doubling(tmp_path / "twice")
    patches = [op.export(root, verify=False, dry_run=True)]
    patches.append(opkit.sink("log2", checkout=root, dry_run=True))
    op.export(root, verify=False)
    for file in ("op.yaml", "api.py"):
        edit(op, file, "twice", "double")
    patches.append(op.export(root, verify=False, dry_run=True))
    for patch in patches:
        assert ".opkit" not in repr(patch) and "real run" in repr(patch)
    for _ in range(2):
        renamed = op.export(root, verify=False)
        assert f"{root}/.opkit/twice/taken_out.diff has a copy" in repr(renamed)
        assert "twice" not in whole_diff(renamed) and "+def double(" in whole_diff(renamed)


def function(name):
    return f"void {name}() {{\n  Run();\n}}\n\n"


@given(st.permutations("abcde"), st.sets(st.sampled_from("bcde")))
def test_reverting_takes_out_one_function_among_others_that_look_like_it(order, later):
    def text(without):
        return "".join(function(name) for name in order if name not in without) + "// End.\n"

    assert reverted(text({"a", *later}), text(later), text(())) == text({"a"})


def test_a_patch_has_the_forms_of_any_report(root):
    patch = opkit.sink("log2", checkout=root, dry_run=True)
    data = json.loads(patch.to_json())
    assert (data["passed"], data["diff"], data["dry_run"]) == (True, patch.diff, True)
    assert data["files"] == [str(file) for file in patch.files]
    assert [each["check"] for each in data["results"]] == [each.check for each in patch.results]
    assert patch.to_junit().count("<testcase") == len(patch.results)
    assert patch._repr_html_() in patch.to_html() and repr(patch).endswith(patch.conclusion)


class Bracketing(gettext.NullTranslations):
    """A language in which every template is the English one in brackets."""

    def gettext(self, message):
        return f"⟦{message}⟧"


def test_a_history_is_english_and_serves_a_run_in_another_language(root, tmp_path, monkeypatch):
    op = doubling(tmp_path / "twice")
    with monkeypatch.context() as patched:
        patched.setattr(messages, "catalogue", Bracketing)
        first = op.export(root, verify=False)
        assert "⟦Write the parts marked TODO" in repr(first)
    (history,) = root.glob(".opkit/twice/history-*")
    assert tuple(note["text"] for note in json.loads(history.read_text())["notes"]) == first.notes
    assert "⟦" not in "".join(first.notes)
    assert "(new)" not in repr(op.export(root, verify=False))
