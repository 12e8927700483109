"""Giving new text upstream's format and licence header, and leaving the text around it alone."""

import datetime
import difflib
import re
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from opkit.base.errors import OpkitError
from opkit.base.messages import Message
from opkit.upstream import tools
from opkit.upstream.tree import Tree, lines_of

_LICENCE = Path(__file__).parent / "templates" / "licence.txt"
_CLANG_STYLE = (
    "{BasedOnStyle: Google, AccessModifierOffset: -1, Standard: Cpp11, BinPackArguments: false, "
    "BinPackParameters: false, IncludeBlocks: Preserve}"
)
"""The style for a folder that has no .clang-format."""


def licensed(tree: Tree, path: str, text: str) -> str:
    """Return the text with a licence header: its own, the file's present one, or else a new one."""
    if has_licence(text):
        return text
    mark = "#" if path.endswith(".py") else "//"
    present = re.match(rf"(?:{mark}.*\n)+", tree.before(path) or "")
    if present and has_licence(present[0]):
        return f"{present[0]}\n{text}"
    notice = _LICENCE.read_text().format(year=datetime.date.today().year)
    return "".join(f"{mark} {line}".rstrip() + "\n" for line in notice.splitlines()) + f"\n{text}"


def has_licence(text: str) -> bool:
    """Return whether the text has a licence header, by the test of upstream's hook."""
    return bool(re.search(r"Copyright \([cC]\) \d{4}", "".join(lines_of(text)[:4])))


def tidy(tree: Tree) -> None:
    """Format every changed file. What a formatter would change there anyway stays as it is."""
    paths = [path for path in tree.proposed if tree.has(path)]
    with ThreadPoolExecutor() as pool:
        texts = list(pool.map(lambda path: _tidied(tree, path), paths))
    for path, text in zip(paths, texts, strict=True):
        tree.write(path, text)


def _tidied(tree: Tree, path: str) -> str:
    text, before = tree.read(path), tree.committed(path)
    wanted = formatted(tree, path, text)
    if wanted == text or before is None:
        return wanted
    earlier = {before, tree.before(path) or ""}  # The author may have work in hand there.
    anyway = {hunk for each in earlier for hunk in hunks(each, formatted(tree, path, each))}
    return "".join(old if (old, new) in anyway else new for old, new in hunks(text, wanted))


def hunks(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Yield pairs of old and new text that join to give both texts.

    Lines that differ only in spacing are paired one by one, to keep each hunk small.
    """
    if old == new:
        yield old, new
        return
    left, right = lines_of(old), lines_of(new)
    for kind, a, b, c, d in difflib.SequenceMatcher(None, left, right).get_opcodes():
        if kind == "replace" and b - a == d - c:
            pairs = list(zip(left[a:b], right[c:d], strict=True))
            if all("".join(x.split()) == "".join(y.split()) for x, y in pairs):
                yield from pairs
                continue
        yield "".join(left[a:b]), "".join(right[c:d])


def formatted(tree: Tree, path: str, text: str) -> str:
    commands: list[tuple[tools.Tool, list[str]]] = []
    if path.endswith(tools.LINTED_CPP_SUFFIXES):
        style = "file" if tree.has(".clang-format") else _CLANG_STYLE
        commands = [(tools.CLANG_FORMAT, [f"--style={style}", f"--assume-filename={path}"])]
    elif path.endswith(".py"):
        named, formatter = [f"--stdin-filename={path}", "-"], tools.python_formatter(tree)
        settings = tools.ruff_settings(tree)
        # Sorted imports, and no `noqa` that has nothing to excuse.
        mending = ["--fix-only", "--extend-select=RUF100", "--fixable=I,RUF100"]
        options = ["format", *settings] if formatter is tools.RUFF else ["--quiet"]
        commands = [
            (tools.RUFF, ["check", *settings, *mending, *named]),
            (formatter, [*options, *named]),
        ]
    for tool, arguments in commands:
        done = tool.run(*arguments, cwd=tree.root, given=text)
        if done.status:
            raise OpkitError(
                Message(
                    "{tool} cannot format {file}:\n{reason}\nNothing was written.",
                    tool=tool.describe(tree),
                    file=tree.root / path,
                    reason=done.stderr.strip(),
                )
            )
        text = done.stdout
    return text
