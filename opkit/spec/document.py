"""op.yaml as text: errors get a line number, and saving keeps the user's comments and layout."""

import io
from functools import lru_cache
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import YAMLError

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, lines, sentences
from opkit.spec.bounds import MOST_BYTES, refuse_oversized
from opkit.spec.op_spec import OpSpec
from opkit.spec.problems import Key, SpecError
from opkit.spec.slips import find_slips

_MOST_SLIPS = 5


class _Constructor(SafeConstructor):
    def check_mapping_key(
        self, node: Any, key_node: Any, mapping: Any, key: Any, value: Any
    ) -> bool:
        # Some of upstream's entries give a key twice. That does harm only if the values differ.
        if isinstance(value, str) and mapping.get(key) == value:
            return False
        return bool(super().check_mapping_key(node, key_node, mapping, key, value))


def _round_trip_yaml() -> YAML:
    """Return a reader and writer that keeps comments, quotes and line numbers."""
    yaml = YAML()
    yaml.allow_duplicate_keys = True
    yaml.preserve_quotes = True
    yaml.width = 4096
    yaml.indent(mapping=2, sequence=4, offset=2)
    return yaml


def parse_value(text: str, source: str = "op.yaml") -> Any:
    """Return the plain data of YAML text. An error names `source`."""
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        return yaml.load(text)
    except YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        place = f"{source}:{mark.line + 1}" if mark else source
        problem = getattr(error, "problem", None) or str(error)
        fault = Message("{place}: this is not YAML: {problem}.", place=place, problem=problem)
        if "alias" in problem:  # To YAML, a bare *batch is an alias.
            remedy = Message('Put the value in quotes, as in shape: "*batch n".')
        else:
            remedy = Message(
                "Indent with spaces, put a space after each colon, and give each key once."
            )
        raise OpkitError(sentences(fault, remedy)) from None
    except (
        RecursionError,
        ValueError,
        TypeError,
        LookupError,
        OverflowError,
        AssertionError,
    ) as error:
        raise OpkitError(
            Message(
                "{source}: this YAML cannot be read: {error}. Simplify it.",
                source=source,
                error=error,
            )
        ) from None


@lru_cache(maxsize=16)  # The edit loop reads one text again and again, and a spec is frozen.
def parse_spec(text: str, source: str = "op.yaml") -> OpSpec:
    """Return the spec in the text of an op.yaml. Raises `OpkitError`, which names `source`."""
    try:
        return _parse_spec(text, source)
    except OpkitError as error:
        # A slip, such as a fullwidth colon, leads to an error that points elsewhere. So the slips
        # are reported in its place, unless the text fails in just the same way without them.
        slips, mended = find_slips(text[:MOST_BYTES])
        if not slips or _fails_with(error, mended, source):
            raise
    located = [
        Message("{file}:{line}: {problem}.", file=source, line=slip.line, problem=slip.message)
        for slip in slips[:_MOST_SLIPS]
    ]
    raise OpkitError(lines(*located))


def _fails_with(error: OpkitError, text: str, source: str) -> bool:
    """Return whether parsing `text` raises an error that equals this one."""
    try:
        _parse_spec(text, source)
    except OpkitError as other:
        return other.args == error.args
    return False


def _parse_spec(text: str, source: str) -> OpSpec:
    refuse_oversized(text, source)
    data = parse_value(text, source)
    if data is None:
        raise OpkitError(
            Message(
                "{source} is empty. It needs the keys format, forward and dtypes.", source=source
            )
        )
    first = data[0] if isinstance(data, list) and data else data
    if isinstance(first, dict) and first.keys() & {"op", "backward_op"}:
        raise OpkitError(
            Message(
                "{source}:1: this is an entry of Paddle's YAML on its own. Indent the op's "
                "entry under `forward:` and its gradient's under `backward:`, and add `format` "
                "and `dtypes`.",
                source=source,
            )
        )
    try:
        return OpSpec.parse(data)
    except SpecError as error:
        document = _round_trip_yaml().load(text)
        places = [f"{source}:{_line_of(document, problem.key)}" for problem in error.problems]
        raise SpecError(error.problems, places) from None


def _line_of(node: Any, key: Key) -> int:
    """Return the line of the deepest part of `key` that is there."""
    line = 0
    for part in key:
        if isinstance(node, CommentedMap) and part in (node.lc.data or ()):
            line = node.lc.key(part)[0]
        elif isinstance(node, CommentedSeq) and isinstance(part, int) and part < len(node):
            line = node.lc.item(part)[0]
        else:
            break
        node = node[part]
        if part == "forward" and isinstance(node, CommentedSeq) and len(node) == 1:
            node = node[0]
    return line + 1


def print_spec(spec: OpSpec, previous: str | None = None) -> str:
    """Return the text of op.yaml. Given the `previous` text, only what differs is rewritten."""
    document: Any = _styled(spec.to_dict())
    if previous is not None:
        before = parse_spec(previous).to_dict()
        if before == spec.to_dict():
            return previous
        document = _updated(_round_trip_yaml().load(previous), before, spec.to_dict())
    stream = io.StringIO()
    _round_trip_yaml().dump(document, stream)
    return stream.getvalue()


def print_value(value: Any) -> str:
    """Return a list as one line of YAML, without its brackets."""
    return print_in_line(list(value))[1:-1]


def print_in_line(value: list[Any] | dict[str, Any]) -> str:
    """Return a list or a mapping as one line of YAML."""
    stream, node = io.StringIO(), _styled(value)
    node.fa.set_flow_style()
    _round_trip_yaml().dump(node, stream)
    return stream.getvalue().strip()


def _styled(value: Any) -> Any:
    """Return plain data as YAML nodes, in which a list of plain values stands on one line."""
    if isinstance(value, dict):
        return CommentedMap((key, _styled(item)) for key, item in value.items())
    if isinstance(value, list):
        sequence = CommentedSeq(map(_styled, value))
        if not any(isinstance(item, dict) for item in value):
            sequence.fa.set_flow_style()
        return sequence
    return value


def _updated(node: Any, before: Any, after: Any) -> Any:
    """Return a node that held `before`, changed as little as can be so that it holds `after`."""
    if before == after:
        return node
    if isinstance(node, CommentedSeq) and isinstance(after, dict):  # An entry with its dash.
        node[0] = _updated(node[0], before, after)
        return node
    if isinstance(node, CommentedMap) and isinstance(after, dict):
        for key in before.keys() - after.keys():
            del node[key]
        for position, (key, value) in enumerate(after.items()):
            if key in node:
                node[key] = _updated(node[key], before.get(key, {}), value)
            else:
                node.insert(position, key, _styled(value))
        return node
    is_block_list = isinstance(node, CommentedSeq) and not node.fa.flow_style()
    if is_block_list and isinstance(after, list) and len(before) == len(after):
        for index, pair in enumerate(zip(before, after, strict=True)):
            node[index] = _updated(node[index], *pair)
        return node
    return _styled(after)
