"""The part of an export that goes into a Paddle checkout, and its verification."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path

from opkit.base.files import digest
from opkit.base.messages import Message, listed
from opkit.base.results import Verdict
from opkit.build.staging import PHI, name_in_folder
from opkit.source.python import parse
from opkit.spec import folder
from opkit.upstream import lint, style
from opkit.upstream.checkout import Checkout
from opkit.upstream.cpp_slots import CppDeclaration, CppDefinition
from opkit.upstream.export.api.imports import FRAMEWORK, dtype_conversion, resolve_imports
from opkit.upstream.export.api.merging import Merger
from opkit.upstream.export.api.module_text import ApiText
from opkit.upstream.export.conflicts import refuse
from opkit.upstream.export.contents import ExportContents
from opkit.upstream.export.ledger import Ledger
from opkit.upstream.export.op import lists
from opkit.upstream.export.op.changes import changed_entries
from opkit.upstream.export.op.clashes import clashes
from opkit.upstream.export.op.compiling import compile_in_checkout
from opkit.upstream.export.op.dependencies import find_dependencies
from opkit.upstream.export.op.entries import entry_pieces
from opkit.upstream.export.op.infer_meta import InferMetaSource
from opkit.upstream.export.op.kernels import kernel_pieces, plain_text
from opkit.upstream.export.op.mending import Mender
from opkit.upstream.export.op.search import TreeSearch
from opkit.upstream.export.op.symbolic_shapes import INTERFACE, symbolic_shape_pieces
from opkit.upstream.export.op.unsharing import Unshared, unshare_infer_meta
from opkit.upstream.export.op.users import Users
from opkit.upstream.export.tests.files import TESTS, existing_test_file, usual_test_file
from opkit.upstream.export.tests.patched_paddle import Exemption, OpTestHome
from opkit.upstream.export.tests.proof import Proof
from opkit.upstream.export.tests.suite_text import SuiteText
from opkit.upstream.generators import run_generators
from opkit.upstream.notes import Note
from opkit.upstream.patch import Verification
from opkit.upstream.python_slots import ListItem, PyDefinition, PyImport
from opkit.upstream.slots import File, Piece, Slot, YamlItem
from opkit.upstream.sunk import DOCS
from opkit.upstream.tree import Tree

_WHITE_LISTS = "test/white_list"
_MOST_COMPILED = 12


@dataclass
class PullRequest:
    contents: ExportContents
    checkout: Checkout

    def __post_init__(self) -> None:
        self.subject = self.contents.subject
        self.tree = Tree(self.checkout.root)
        self.ledger = Ledger(self.tree, self.subject, dict(self._adopted()))
        self._pieces: list[Piece] = []

    @cached_property
    def test_file(self) -> str:
        if self.subject.is_new:
            return usual_test_file(self.subject.name)
        # An earlier export may have made the file, or have chosen another.
        earlier = [slot.path for slot in self.ledger.written if slot.path.startswith(TESTS)]
        return earlier[0] if earlier else existing_test_file(self.subject.name, self.checkout)

    @property
    def docstring_file(self) -> str:
        """The file that has the API's docstring, once the pull request is planned."""
        if PyDefinition(DOCS, self.subject.name).read(self.tree):
            return DOCS
        return f"python/paddle/tensor/{self.subject.module}.py"

    def refuse_clashes(self) -> None:
        """Raise `OpkitError` for clashes outside the op's slots, which the ledger cannot see."""
        ours = [
            *(piece.slot for piece in self._op_pieces),
            *self.ledger.written,
            *self.ledger.adopted,
        ]
        refuse(self.tree, list(clashes(self.subject, self.checkout, self._infer_meta.homes, ours)))

    def plan(self) -> list[Note]:
        """Make the changes in `tree`, and return what is left to the author."""
        subject, tree, merger = self.subject, self.tree, Merger(self.tree, self.ledger.written)
        mender = Mender(self._search, self.ledger.record_of_mending)
        mender.undo()
        old = subject.spec if subject.origin else None
        if original := self.contents.original:
            old = original.spec
        items = [*lists.listings(subject.spec, self._infer_meta, old), *self._exemptions]
        notes = [*self._unshared.notes]
        notes += [
            lists.note_on(each, tree)
            for each in items
            if not each.find(tree.original(each.path) or "")
        ]
        pieces = [*self._op_pieces, *(Piece.of(each) for each in items if tree.has(each.path))]
        if self._api:
            pieces += merger.api_pieces(self._api)
        test = str(self._test)
        if subject.is_new:
            pieces.append(Piece(File(self.test_file), style.licensed(tree, self.test_file, test)))
        else:
            if not tree.has(self.test_file):
                frame = "if __name__ == '__main__':\n    unittest.main()\n"
                tree.write(self.test_file, style.licensed(tree, self.test_file, f"\n{frame}"))
            pieces += merger.merged(parse(test, self.test_file), self.test_file)
        refuse(tree, merger.problems)
        self._pieces = [piece for piece in pieces if not self._is_as_adopted(piece)]
        if subject.is_new:
            has_symbolic_shape = bool(self._symbolic_shape)
            notes += map(
                Note, lists.owed_by_entries(subject.spec, has_symbolic_shape=has_symbolic_shape)
            )
        notes += [*map(Note, self._left_behind()), *self.ledger.place(self._pieces)]
        if subject.origin:
            own = {piece.slot.path for piece in self._op_pieces if isinstance(piece.slot, File)}
            notes = [*mender.mend(self._users.entries, own), *self._users.notes(), *notes]
        return notes

    def verifications(self) -> Iterator[Verification]:
        slots = [piece.slot for piece in self._pieces]
        yield Verification(Message("exported test"), lambda: self._test_verdict)
        if self.subject.origin and any(piece in self._pieces for piece in self._op_pieces):
            yield from self._of_fix()
        entries = [piece.slot for piece in self._op_pieces if isinstance(piece.slot, YamlItem)]
        if any(slot in slots for slot in entries):
            run = partial(run_generators, self.tree, entries[0].path, self.subject.name)
            yield Verification(Message("generators"), run)
        imports = [slot for slot in slots if isinstance(slot, PyImport)]
        if self._api and self.tree.has(FRAMEWORK):
            yield Verification(Message("imports"), partial(resolve_imports, imports, self.tree))
        if self.subject.spec.compiled_entries:
            find = partial(find_dependencies, self._unshared.subject.spec, self._pieces, self.tree)
            yield Verification(Message("dependencies"), find)
        if sources := self._sources_to_compile():
            run = partial(compile_in_checkout, sources, self.tree, self.contents.paddle)
            yield Verification(Message("compiles there"), run)
        whole = [
            slot.path
            for slot in slots
            if isinstance(slot, File) and slot not in self.ledger.adopted
        ]
        paths = sorted({*(slot.path for slot in slots), *self.tree.whole})
        yield from lint.verifications(self.tree, paths, whole=whole)

    def _of_fix(self) -> Iterator[Verification]:
        """Yield the rows that show that a change to upstream's op mends it, and breaks nothing."""
        if self.subject.spec.compiled_entries and not self.contents.op.is_for_gpu_alone:
            proof = Proof(self.contents, str(self._test), self.test_file)
            yield Verification(
                Message("fails before"), lambda: proof.fails_before(self._test_verdict)
            )
            if proof.has_edited_statements:
                yield Verification(Message("changed lines"), proof.changed_lines)
        if self._users.has_changes:
            yield Verification(Message("other users"), self._users.verdict)

    def _sources_to_compile(self) -> list[str]:
        """Return the changed CPU sources, and those that a changed header or function may break."""
        changed = {piece.slot.path for piece in self._pieces}
        kernels = {piece.slot.path for piece in self._op_pieces if isinstance(piece.slot, File)}
        has_header = any(path.endswith(".h") for path in changed & kernels)
        paths = changed | kernels if has_header else changed
        if self.subject.origin:
            on_cpu = self.checkout.kernel_texts("CPU").keys() - paths
            paths |= {*sorted(self._users.files_of_changed_signatures() & on_cpu)[:_MOST_COMPILED]}
        return sorted(path for path in paths if path.endswith(".cc") and path.startswith(PHI))

    @cached_property
    def _search(self) -> TreeSearch:
        return TreeSearch(self.tree)

    @cached_property
    def _users(self) -> Users:
        """It reads the tree as it is when first asked, so the pieces must be in place by then."""
        subject = self._unshared.subject
        entries = list(changed_entries(subject, self.tree))
        return Users(subject.spec, self.contents.sources, entries, self._search)

    @cached_property
    def _unshared(self) -> Unshared:
        text = plain_text(self.contents.sources.files.get(folder.INFER_META, b""))
        return unshare_infer_meta(self.subject, text, self._search)

    @cached_property
    def _infer_meta(self) -> InferMetaSource:
        unshared = self._unshared
        return InferMetaSource(unshared.subject, unshared.text, self.checkout, self.tree)

    @cached_property
    def _symbolic_shape(self) -> list[Piece]:
        if not self.subject.is_new:
            return []
        return list(
            symbolic_shape_pieces(self.subject.spec.forward, self._infer_meta.text, self.tree)
        )

    @cached_property
    def _op_pieces(self) -> list[Piece]:
        """The pieces below the Python API: YAML entries, shape functions and kernels."""
        interfaces = [INTERFACE] if self._symbolic_shape else []
        return [
            *entry_pieces(self._unshared.subject, self.checkout, self.tree, interfaces=interfaces),
            *self._infer_meta.pieces(),
            *self._symbolic_shape,
            *kernel_pieces(self.subject, self.contents.sources, self.tree),
        ]

    @cached_property
    def _api(self) -> ApiText | None:
        if self.contents.api is None:
            return None
        module = self.tree.read(f"python/paddle/tensor/{self.subject.module}.py")
        is_old = "code-block:: python" in module and "code-block:: pycon" not in module
        decorators = self.tree.after("python/paddle/utils/decorator_utils.py") or ""
        return replace(
            self.contents.api,
            language="python" if is_old else "pycon",
            has_alias_decorator="ParamAliasDecorator" in decorators,
            dtype_conversion=dtype_conversion(self.tree.after(FRAMEWORK) or ""),
        )

    @cached_property
    def _test(self) -> SuiteText:
        """The test. A class that joins upstream's file is numbered if an earlier fix left one."""
        test, path = self.contents.test, self.test_file
        if self.subject.is_new:
            return test
        numbered = (replace(test, number=number) for number in itertools.count(1))
        return next(
            each
            for each in numbered
            if (slot := PyDefinition(path, each.class_name)) in self.ledger.written
            or slot.read(self.tree) is None
        )

    @cached_property
    def _exemptions(self) -> list[ListItem]:
        """The items of white lists that exempt the op from rules of OpTest that it cannot meet."""
        found, name = [], self.subject.name
        for base in self.contents.test.op_test_cases[:1]:
            if base.is_too_small:
                path = f"{_WHITE_LISTS}/check_shape_white_list.py"
                found.append(ListItem(path, name, "NEED_TO_FIX_OP_LIST"))
            if base.checked and base.case.dtype != "float64":
                path = f"{_WHITE_LISTS}/op_accuracy_white_list.py"
                found.append(ListItem(path, name, "NO_FP64_CHECK_GRAD_OP_LIST"))
        return found

    def _adopted(self) -> Iterator[tuple[Slot, str]]:
        """Yield each slot that the folder was adopted from, with the digest that it had then."""
        if (origin := self.subject.origin) is None:
            return
        for name, piece in origin.entries.items():
            yield YamlItem(piece.path, name), piece.digest
        for name, piece in origin.files.items():
            if name != folder.INFER_META:
                yield File(piece.path), piece.digest
        for name, piece in origin.definitions.items():
            yield CppDefinition(piece.path, name), piece.digest
            # The folder has no copy of a declaration, so the last commit's stands for it.
            declared = CppDeclaration(piece.path.removesuffix(".cc") + ".h", name)
            if span := declared.find(header := self.tree.committed(declared.path) or ""):
                yield declared, digest(header[slice(*span)])

    def _left_behind(self) -> Iterator[str]:
        """Yield what the folder of a fix has done that the checkout does not follow."""
        if (origin := self.subject.origin) is None:
            return
        names = [entry.name for entry in self.subject.spec.entries]
        gone = [
            str(YamlItem(piece.path, name))
            for name, piece in origin.entries.items()
            if name not in names
        ]
        gone += [
            piece.path
            for name, piece in origin.files.items()
            if not (self.subject.folder.path / name).exists()
        ]
        if gone:
            yield Message(
                "The folder no longer has these, and the checkout keeps them: {pieces}.",
                pieces=listed(gone),
            )
        for name in self._infer_meta.commented(origin.definitions):
            yield Message(
                "The comment above {function} is not exported. Move it inside the function.",
                function=name,
            )

    def _is_as_adopted(self, piece: Piece) -> bool:
        """Return whether the folder has not changed a piece, which is then left as it is found."""
        slot, origin = piece.slot, self.subject.origin
        if origin is None or slot in self.ledger.written:
            return False
        name = name_in_folder(slot.path)
        if isinstance(slot, File) and name in origin.files:
            return origin.files[name].is_unchanged(self.contents.sources.files[name])
        is_unedited = digest(piece.content) == self.ledger.adopted.get(slot)
        return is_unedited or slot.read(self.tree) == piece.content

    @cached_property
    def _test_verdict(self) -> Verdict:
        test, test_runner = self._test, self.contents.test_runner(self._api)
        text = self.tree.read(self.test_file) if self.subject.is_new else str(test)
        if not test.op_test_cases:
            return test_runner.test(text, self.test_file)
        exemptions = [
            Exemption(Path(each.path).stem, each.variable, each.name)
            for each in self._exemptions
            if self.tree.has(each.path)
        ]
        home = OpTestHome(self.tree.root / TESTS, exemptions)
        return test_runner.op_test(
            text, self.test_file, home, lambda: str(replace(test, op_test_cases=()))
        )
