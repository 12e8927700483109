"""Cell magics that write a cell into an op folder.

    %%kernel OP [--gpu] [--grad] [--body] [--check] [--force]
    %%kernel OP [--gpu] --name NAME [--check] [--force]
    %%infermeta OP [--body] [--check] [--force]
    %%reference OP [--check] [--force]
    %%opfile OP PATH [--check] [--force]

OP is a variable that holds an `Op` or a path, or else a path. With one % and no cell, each loads
the file into the cell.
"""

import argparse
import os
import shlex
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

from IPython.display import display

from opkit import Op, OpkitError
from opkit.authoring.cells import (
    WriteOutcome,
    load_definition,
    load_source,
    write_body,
    write_definition,
    write_source,
)
from opkit.authoring.definitions import (
    DefinitionPlace,
    custom_home,
    find_definition,
    kernel_home,
    refuse_dropping_kernels,
)
from opkit.authoring.saved_text import SavedText
from opkit.base.errors import explaining_os_errors
from opkit.base.files import CPP_SUFFIXES, read_text
from opkit.base.messages import Message, lines, sentences, template
from opkit.emit.signatures import infer_meta_signature
from opkit.source.bodies import block_of, find_slip_in_body, find_slip_in_file
from opkit.spec.cell_positions import record_cell
from opkit.spec.entry import Entry
from opkit.spec.folder import INFER_META, REFERENCE, OpFolder
from opkit.spec.sources import Backend, CellPosition
from opkit_widgets.cell_output import cell_label, magic_line, say, say_of_file, warn
from opkit_widgets.compat_magic import register_compat

_WHY_KEPT = {
    WriteOutcome.EDITED_ELSEWHERE: template(
        "Kept {file}, which was edited elsewhere since this cell last ran."
    ),
    WriteOutcome.SIGNATURE_CHANGED: template(
        "Kept {file}: the op's signature has changed since this cell last ran, and the cell still "
        "has the old one."
    ),
}


@dataclass(frozen=True)
class _Destination:
    name: str
    """The file's path in the op folder."""
    function: str = ""
    """The function whose body `--body` replaces."""
    definition: DefinitionPlace | None = None
    """The function or the functor that `--name` replaces whole."""


def _entry(op: Op, options: argparse.Namespace) -> Entry:
    """Return the entry that the cell is for. Each --grad goes one order further."""
    spec = OpFolder.open(op.path).spec
    entries = [entry for entry in spec.compiled_entries if entry.kernel]
    if not entries:
        raise OpkitError(
            Message(
                "op.yaml gives {op} no kernels. Add them in the form or in op.yaml.", op=spec.name
            )
        )
    if len(entries) <= options.grad:
        raise OpkitError(
            Message(
                "op.yaml gives {op} no gradient kernel. Turn on backward in the form or in "
                "op.yaml.",
                op=spec.name,
            )
        )
    return entries[int(options.grad)]


def _kernel(op: Op, options: argparse.Namespace) -> _Destination:
    folder = OpFolder.open(op.path)
    if options.name:
        if options.body:
            raise OpkitError(Message("--name takes a whole definition. Leave out --body."))
        place = find_definition(folder, options.name, gpu=options.gpu)
        return _Destination(place.file, definition=place)
    entry = _entry(op, options)
    backend: Backend = "GPU" if options.gpu else "CPU"
    return _Destination(*kernel_home(folder, entry, backend, is_for_body=options.body))


def _infer_meta(op: Op, options: argparse.Namespace) -> _Destination:
    entry = _entry(op, options)
    if not entry.is_custom:
        return _Destination(INFER_META, infer_meta_signature(entry).function)
    # A custom op's shape function shares a file with its kernel, so the cell is that alone.
    folder = OpFolder.open(op.path)
    file, function = custom_home(folder, entry, "SetInferShapeFn", "CPU")
    if options.body:
        return _Destination(file, function)
    return _Destination(file, definition=find_definition(folder, function, gpu=False))


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        usage = self.format_usage().strip().capitalize()
        raise OpkitError(sentences(Message("{problem}.", problem=message), usage))


@dataclass(frozen=True)
class _Magic:
    name: str
    holds: str
    """What the cell is, in the words of the magic's help."""
    destination: Callable[[Op, argparse.Namespace], _Destination]
    is_cpp_function: bool = False

    @property
    def parser(self) -> _Parser:
        parser = _Parser(
            f"%%{self.name}",
            description=f"Write this cell as {self.holds}. With one %, load that into the cell.",
            add_help=False,
        )
        parser.add_argument("op", help="a variable that holds an Op or a path, or else a path")
        if self.name == "opfile":
            parser.add_argument("path", help="within the op folder")
        if self.name == "kernel":
            parser.add_argument("--gpu", action="store_true", help="the GPU's, and not the CPU's")
            parser.add_argument("--name", help="the cell is this one function or functor")
        if self.is_cpp_function:
            parser.add_argument("--grad", action="count", default=0, help="the gradient's")
            parser.add_argument("--body", action="store_true", help="the cell is the body alone")
        parser.add_argument("--check", action="store_true", help="then show the quick check")
        parser.add_argument("--force", action="store_true", help="undo edits made elsewhere")
        parser.set_defaults(body=False)
        return parser

    @explaining_os_errors()
    def run(self, shell: Any, line: str, cell: str | None = None) -> None:
        try:
            options = self.parser.parse_args(shlex.split(line, comments=True))
        except ValueError as error:
            self.parser.error(str(error))
        named = shell.user_ns.get(options.op)
        op = Op(named if isinstance(named, str | os.PathLike) else options.op)
        destination = self.destination(op, options)
        if cell is None:
            if options.body:
                self.parser.error(Message("the whole file is loaded, so leave out --body"))
            if destination.definition:
                text = load_definition(op.path, destination.definition)
            else:
                text = read_text(op.path / destination.name).rstrip()
                load_source(op.path, destination.name, text)
            shell.set_next_input(f"%%{self.name} {line}\n{text}", replace=True)
            return
        self._write(shell, line, SavedText(cell).text, op.path, destination, options)
        if options.check:
            is_for_gpu = destination.name.endswith((".cu", ".cuh", ".cu.h"))
            display(op.check(quick=True, targets=["emulated"] if is_for_gpu else []))

    def _write(
        self,
        shell: Any,
        line: str,
        cell: str,
        folder: Path,
        destination: _Destination,
        options: argparse.Namespace,
    ) -> None:
        """Write the cell, and say what came of it."""
        function = destination.function
        before = SavedText.read(folder / destination.name).text
        if destination.definition:
            written = write_definition(folder, destination.definition, cell, force=options.force)
        elif options.body:
            written = write_body(folder, destination.name, function, cell, force=options.force)
        else:
            if self.name == "kernel" and not options.force:
                refuse_dropping_kernels(OpFolder.open(folder), destination.name, cell)
            written = write_source(folder, destination.name, cell, force=options.force)
        name = str(written.file.relative_to(folder))
        if written.outcome is WriteOutcome.RENAMED:
            renamed = template("Wrote nothing: that file is now {file}. Name it here.")
            say_of_file(renamed, written.file, name)
        elif written.outcome in _WHY_KEPT:
            say_of_file(_WHY_KEPT[written.outcome], written.file, name)
            words = [word for word in shlex.split(line, comments=True) if word != "--body"]
            loading = f"%{self.name} {shlex.join(words)}"
            say(Message("Write over it with --force, or load it: {command}", command=loading))
        else:
            say(Message("Wrote {file}", file=name))
            _remember(shell, folder, written.file, function if options.body else "", cell)
            if written.outcome is WriteOutcome.RESTORED:
                say(
                    Message(
                        "The file had lost {function}, so its earlier text was put back first.",
                        function=function,
                    )
                )
            elif not options.body and function in before and function not in cell:
                warn(
                    Message(
                        "This cell replaced the whole file, and has no {function}. If it is "
                        "only the body, add --body and run it again: that puts the rest of the "
                        "file back.",
                        function=function,
                    )
                )
        if written.backup:
            name = str(written.backup.relative_to(folder))
            kept = template("The text that was there is kept in {file}")
            say_of_file(kept, written.backup, name)


def _remember(shell: Any, folder: Path, file: Path, function: str, text: str) -> None:
    """Let errors name the cell, and report at once any C++ whose brackets do not pair."""
    written = block_of(text) if function else text.rstrip()
    name = Path(os.path.relpath(file, folder)).as_posix()
    cell = CellPosition(name, function, cell_label(shell), magic_line(shell), written)
    record_cell(folder, cell)
    slip = find_slip_in_body(text) if function else find_slip_in_file(text)
    if slip and file.suffix in CPP_SUFFIXES:
        source = text.split("\n")[slip.line - 1].strip()
        place = cell.place_of(cell.magic_line + slip.line)
        error = Message("{place}: error: {problem}", place=place, problem=slip.message)
        warn(lines(error, f"    {source}"))
        if function:
            warn(Message("Until the cell is mended, the file has it as comments."))


_MAGICS = (
    _Magic("kernel", "the op's kernel", _kernel, is_cpp_function=True),
    _Magic("infermeta", INFER_META, _infer_meta, is_cpp_function=True),
    _Magic("reference", REFERENCE, lambda op, options: _Destination(REFERENCE)),
    _Magic("opfile", "any file of the op folder", lambda op, options: _Destination(options.path)),
)


def load_ipython_extension(shell: Any) -> None:
    """Register the magics. `%load_ext opkit_widgets` calls this."""
    for magic in _MAGICS:
        function = partial(magic.run, shell)
        function.__doc__ = magic.parser.format_help()
        shell.register_magic_function(function, "line_cell", magic.name)
    register_compat(shell)
