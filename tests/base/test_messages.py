"""Messages stay whole templates, and reach the reader in the reader's language."""

import ast
import pickle
from pathlib import Path
from string import Formatter

import numpy as np
import pytest
from babel.messages.catalog import Catalog
from babel.messages.mofile import write_mo

import opkit
import opkit_widgets
from opkit import OpkitError
from opkit.base import messages
from opkit.base.messages import Message, lines, listed, message_of, plural, translate
from opkit.base.results import Result
from opkit.check.results import CheckedOp, Finding
from opkit.report.report import Report

pytestmark = pytest.mark.unit

SOURCES = [
    file
    for package in (opkit, opkit_widgets)
    for file in sorted(Path(package.__file__).parent.rglob("*.py"))
]
SHOWN_ERRORS = {"OpkitError", "UnsupportedError", "BuildError", "CheckFailed", "Interrupted"}


def calls_of(*names):
    for file in SOURCES:
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Call) and getattr(node.func, "id", None) in names:
                yield f"{file}:{node.lineno}", node


def is_glued(node):
    is_method = isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute)
    return isinstance(node, ast.JoinedStr | ast.BinOp) or (is_method and node.func.attr == "format")


def fields_of(template):
    return {name for _, name, _, _ in Formatter().parse(template) if name is not None}


def test_no_template_is_put_together_at_run_time():
    calls = calls_of("Message", "template", "plural")
    assert [place for place, call in calls if is_glued(call.args[0])] == []


def test_each_template_is_given_exactly_its_values():
    wrong = []
    for place, call in calls_of("Message", "plural"):
        texts = [arg.value for arg in call.args[:2] if isinstance(arg, ast.Constant)]
        given = {keyword.arg for keyword in call.keywords}
        wanted = {name for text in texts for name in fields_of(text)}
        if call.func.id == "plural":
            wanted.discard("count")
        if texts and None not in given and wanted != given:
            wrong.append(place)
    assert wrong == []


def test_an_error_for_the_user_is_a_message():
    untranslatable = [
        place
        for place, call in calls_of(*SHOWN_ERRORS)
        if any(is_glued(arg) or isinstance(arg, ast.Constant) for arg in call.args)
    ]
    assert untranslatable == []


def test_a_users_braces_stay_text():
    assert Message("{name} is {value!r}", name="{x}", value=Path("{0}")) == (
        "{x} is PosixPath('{0}')"
    )


def test_a_message_does_not_follow_later_changes_of_its_values(german):
    shape = [2, 3]
    message = Message("{name} is wrong", name=shape)
    shape.clear()
    assert translate(message) == "Falsch ist [2, 3]"


@pytest.mark.parametrize("count, text", [(1, "1 file"), (2, "2 files"), (np.int64(0), "0 files")])
def test_a_count_chooses_the_wording(count, text):
    assert plural("{count} file", "{count} files", count) == text


@pytest.fixture
def german(tmp_path, monkeypatch):
    catalogue = Catalog("de")
    catalogue.add("{name} is wrong", "Falsch ist {name}")
    catalogue.add("the output", "die Ausgabe")
    catalogue.add("FAILED", "GESCHEITERT")
    catalogue.add("Smallest input", "Kleinste Eingabe")
    catalogue.add(("{count} file", "{count} files"), ("{count} Datei", "{count} Dateien"))
    file = tmp_path / "de/LC_MESSAGES/opkit.mo"
    file.parent.mkdir(parents=True)
    with file.open("wb") as stream:
        write_mo(stream, catalogue)
    monkeypatch.setattr(messages, "CATALOGUES", tmp_path)
    monkeypatch.setenv("OPKIT_LANGUAGE", "de")


def test_nested_messages_are_translated_after_a_trip_to_a_worker(german):
    wrong = Message("{name} is wrong", name=Message("the output"))
    sent = OpkitError(
        lines(wrong, "", listed(["the output", plural("{count} file", "{count} files", 2)]))
    )
    error = pickle.loads(pickle.dumps(sent))
    assert message_of(error) == "the output is wrong\nthe output, 2 files"
    assert str(error) == "Falsch ist die Ausgabe\nthe output, 2 Dateien"


def test_views_are_translated_and_json_and_junit_are_not(german):
    detail = Message("{name} is wrong", name="<out>")
    result = Result("op", "cpu", "forward", "", "fail", detail, "float32")
    finding = Finding("op", "forward", "fail", detail, ("cpu",), input="x = 1")
    report = Report((CheckedOp("op", "folder", (result,), (finding,)),))
    assert "op: GESCHEITERT" in repr(report)
    assert "Falsch ist <out>" in repr(report)
    assert "Falsch ist &lt;out&gt;" in report.to_html()
    assert "Kleinste Eingabe" in report.to_html()
    assert "<out> is wrong" in report.to_json()
    assert "Falsch" not in report.to_json() + report.to_junit()
