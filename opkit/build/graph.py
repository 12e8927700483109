"""Writing build.ninja. Every path and flag is escaped for both the shell and ninja."""

import io
import shlex
from collections.abc import Sequence

from ninja import ninja_syntax

from opkit.base.errors import OpkitError
from opkit.base.messages import Message

WARNINGS = ".warnings"
"""The suffix, after an object file's name, of the file that keeps its compiler's warnings."""


def _command_text(words: Sequence[str]) -> str:
    return str(ninja_syntax.escape(shlex.join(map(_one_line, words))))


def _path_texts(paths: Sequence[str]) -> list[str]:
    """Spell `|` and `$` as variables, and leave spaces and colons to ninja's writer.

    ninja has no escape for `|`, and its writer garbles an escaped `$` that a space follows.
    """
    return [_one_line(path).replace("$", "${dollar}").replace("|", "${bar}") for path in paths]


def _one_line(word: str) -> str:
    if "\n" in word or "\r" in word:
        raise OpkitError(
            Message(
                "{word!r} has a line break in it, which ninja cannot take. Rename it.", word=word
            )
        )
    return word


class Graph:
    def __init__(
        self, compiler: Sequence[str], linker: Sequence[str], *, keeps_warnings: bool = False
    ) -> None:
        """`linker` is a command, with the flags that all link steps share."""
        self.compiler = compiler
        self._stream = io.StringIO()
        self._writer = ninja_syntax.Writer(self._stream, width=10_000)  # type: ignore[arg-type]
        self._writer.variable("dollar", "$$")
        self._writer.variable("bar", "|")
        self._writer.variable("cxx", _command_text(compiler))
        # -MD, not -MMD: the wheel's headers count as system headers, and they matter too.
        command = "$cxx $flags -MD -MF $out.d -c $in -o $out"
        if keeps_warnings:
            # ninja shows them only when it compiles, and they are wanted at each check.
            command += f" 2>$out{WARNINGS} || {{ cat $out{WARNINGS}; false; }}"
        self._writer.rule(
            "compile", command, description="compile $in", depfile="$out.d", deps="gcc"
        )
        self._writer.rule(
            "link", f"{_command_text(linker)} $in $flags -o $out", description="link $out"
        )
        self._writer.rule("stamp", "touch $out")

    def compile(
        self, source: str, output: str, flags: Sequence[str], *, after: Sequence[str] = ()
    ) -> None:
        self._edge("compile", [source], output, flags, after)

    def link(
        self,
        objects: Sequence[str],
        output: str,
        flags: Sequence[str],
        *,
        after: Sequence[str] = (),
    ) -> None:
        self._edge("link", objects, output, flags, after)

    def stamp(self, inputs: Sequence[str], output: str) -> None:
        self._edge("stamp", inputs, output, (), ())

    def text(self) -> str:
        return self._stream.getvalue()

    def _edge(
        self,
        rule: str,
        inputs: Sequence[str],
        output: str,
        flags: Sequence[str],
        after: Sequence[str],
    ) -> None:
        self._writer.build(
            _path_texts([output]),
            rule,
            _path_texts(inputs),
            implicit=_path_texts(after),
            variables={"flags": _command_text(flags)},
        )
