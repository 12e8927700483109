"""The Chinese catalogue is whole and current, and what is shown in Chinese stays aligned."""

import json
import re
from string import Formatter

import pytest

from catalogue import COMPILED, ROOT, compiled, messages_in_source, read_catalogue
from opkit.base.columns import LINE_WIDTH, paragraph, table_lines, width_of
from opkit.base.messages import Message, first_line, language, lines, translate
from opkit.course import copy_notebooks
from opkit.run.worker.sentences import read_sentences

pytestmark = pytest.mark.unit

REMEDY = "Run `make messages`, write what it lists into opkit.po, and run it again."
CHINESE = re.compile("[\u4e00-\u9fff]")


@pytest.fixture(scope="module")
def translations():
    return {each.id: each.string for each in read_catalogue() if each.id and not each.fuzzy}


@pytest.fixture(scope="module")
def sources():
    return messages_in_source()


def test_no_message_is_missing_or_stale(translations, sources):
    translated = {key for key, text in translations.items() if any(text)}
    assert sources.keys() - translated == set(), REMEDY
    assert translations.keys() - sources.keys() == set(), REMEDY


def test_the_compiled_catalogue_is_current():
    assert COMPILED.read_bytes() == compiled(read_catalogue()), REMEDY


def values_in(template, file):
    if file.endswith(".ipynb"):
        return set(re.findall(r"\]\(.*?\)", template))
    if file.endswith(".j2"):
        return set(re.findall(r"%\(\w+\)s", template))
    return {field[1:] for field in Formatter().parse(template) if field[1] is not None}


def test_a_translation_has_the_values_and_links_of_its_message(translations, sources):
    for key, file in sources.items():
        is_plural = isinstance(key, tuple)
        english = key[1] if is_plural else key
        chinese = translations[key][0] if is_plural else translations[key]
        assert values_in(chinese, file) == values_in(english, file), english


@pytest.mark.parametrize(
    "settings, expected",
    [
        ({"LANG": "zh_CN.UTF-8"}, "zh"),
        ({"LANG": "en_US.UTF-8", "LC_ALL": "zh_TW"}, "zh"),
        ({"LANGUAGE": "zh_CN:en"}, "zh"),
        ({"OPKIT_LANGUAGE": "ZH-cn"}, "zh"),
        ({"OPKIT_LANGUAGE": "en", "LANG": "zh_CN.UTF-8"}, "en"),
        ({}, "en"),
    ],
)
def test_the_setting_comes_before_the_locale(monkeypatch, settings, expected):
    for name in ("OPKIT_LANGUAGE", "LANGUAGE", "LC_ALL", "LC_MESSAGES", "LANG"):
        monkeypatch.setenv(name, settings.get(name, ""))
    assert language() == expected


@pytest.mark.parametrize("setting", ["C.UTF-8", "fr", "../zh", "中文"])
def test_another_language_gets_english(monkeypatch, setting):
    monkeypatch.setenv("OPKIT_LANGUAGE", setting)
    assert translate(Message("The sign is wrong.")) == "The sign is wrong."


def test_a_first_line_is_cut_after_it_is_translated(monkeypatch):
    monkeypatch.setenv("OPKIT_LANGUAGE", "zh")
    first = first_line(lines(Message("The sign is wrong."), "more"))
    assert (first, translate(first)) == ("The sign is wrong.", "符号反了。")


def test_a_sentence_of_the_kits_cpp_is_translated(monkeypatch):
    monkeypatch.setenv("OPKIT_LANGUAGE", "zh")
    element = "\x02element {index}\x1findex\x1f6\x03"
    read = read_sentences(f"700: \x02the kernel writes {{place}}\x1fplace\x1f{element}\x03")
    assert read == "700: the kernel writes element 6"
    assert translate(read) == "700: kernel 写入了元素 6"
    assert read_sentences("an op's own \x02{text") == "an op's own \x02{text"


def test_chinese_takes_two_columns():
    assert table_lines([["通过", "a"], ["ok", "b"]], gap=1) == ["通过 a", "ok   b"]
    text = "结果在这里是零\uff1a少了 some_long_name 或某个分支。" * 9
    wrapped = paragraph(text, "  ", "    ").split("\n")
    assert all(LINE_WIDTH - 20 < width_of(line) <= LINE_WIDTH for line in wrapped[:-1])
    assert not any(line.lstrip().startswith("。") for line in wrapped)
    assert "".join(wrapped).replace(" ", "") == text.replace(" ", "")


def cells_of(notebook, kind):
    cells = json.loads(notebook.read_bytes())["cells"]
    return ["".join(cell["source"]) for cell in cells if cell["cell_type"] == kind]


def test_the_chinese_course_has_the_same_code(tmp_path, monkeypatch):
    monkeypatch.setenv("OPKIT_LANGUAGE", "zh")
    copy_notebooks(tmp_path)
    for english in (ROOT / "notebooks").glob("*.ipynb"):
        chinese = tmp_path / english.name
        assert cells_of(chinese, "code") == cells_of(english, "code")
        assert all(map(CHINESE.search, cells_of(chinese, "markdown"))), english.name


def test_a_change_of_language_keeps_the_users_work(tmp_path, monkeypatch):
    copy_notebooks(tmp_path)
    lesson, broken = tmp_path / "01_first_op.ipynb", tmp_path / "02_trace.ipynb"
    notebook = json.loads(lesson.read_bytes())
    notebook["cells"][0]["source"].append("\n\nMy own note.")
    notebook["cells"][1]["source"] = ["my_own = 1"]
    lesson.write_text(json.dumps(notebook))
    before = cells_of(lesson, "markdown"), cells_of(lesson, "code")
    broken.write_text("{")

    monkeypatch.setenv("OPKIT_LANGUAGE", "zh")
    copy_notebooks(tmp_path)
    opening = cells_of(lesson, "markdown")[0]
    assert opening.startswith("# 1. 第一个算子") and opening.endswith("My own note.")
    assert broken.read_text() == "{"

    monkeypatch.setenv("OPKIT_LANGUAGE", "en")
    copy_notebooks(tmp_path)
    assert (cells_of(lesson, "markdown"), cells_of(lesson, "code")) == before
