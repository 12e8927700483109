"""Writing build.ninja. Every path and flag is escaped for both the shell and ninja."""

import io
import shlex
from collections.abc import Sequence

from ninja import ninja_syntax


def _command_text(words: Sequence[str]) -> str:
    return str(ninja_syntax.escape(shlex.join(words)))


class Graph:
    def __init__(self, compiler: Sequence[str], link_flags: Sequence[str]) -> None:
        self.compiler = compiler
        self._stream = io.StringIO()
        self._writer = ninja_syntax.Writer(self._stream, width=10_000)  # type: ignore[arg-type]
        self._writer.variable("cxx", _command_text(compiler))
        # -MD, not -MMD: the wheel's headers count as system headers, and they matter too.
        self._writer.rule(
            "compile",
            "$cxx $flags -MD -MF $out.d -c $in -o $out",
            description="compile $in",
            depfile="$out.d",
            deps="gcc",
        )
        self._writer.rule(
            "link",
            f"$cxx {_command_text(link_flags)} $in $flags -o $out",
            description="link $out",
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
        def escaped(paths: Sequence[str]) -> list[str]:
            return [path.replace("$", "$$") for path in paths]  # The writer sees to the rest.

        self._writer.build(
            escaped([output]),
            rule,
            escaped(inputs),
            implicit=escaped(after),
            variables={"flags": _command_text(flags)},
        )
