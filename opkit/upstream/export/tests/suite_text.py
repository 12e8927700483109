"""The text of an exported test: on OpTest for a new op, and on plain unittest for any."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from opkit.check.examples import OpTestCase, Sample
from opkit.emit.signatures import resolve_params
from opkit.run.tensors import Args, TensorRef
from opkit.source.python_excerpts import Excerpt
from opkit.spec.dtypes import Array
from opkit.spec.grammar import Arg, Output, camel_case
from opkit.upstream.export import literals
from opkit.upstream.export.literals import python
from opkit.upstream.export.rendering import render
from opkit.upstream.export.subject import Subject


@dataclass(frozen=True)
class SuiteText:
    subject: Subject
    samples: Sequence[Sample]
    parameter_names: Sequence[str]
    op_test_cases: Sequence[OpTestCase] = ()
    reference: Excerpt | None = None
    verify: Excerpt | None = None
    api: Excerpt | None = None
    """An api.py that the test carries with it."""
    wrong_dtype: str = ""
    """A dtype that the API refuses in a static graph."""
    has_static: bool = field(default=True, kw_only=True)
    number: int = 1
    """Its place among the classes of its name in one file."""

    def __str__(self) -> str:
        excerpts = [each for each in (self.api, self.verify) if each]
        excerpts += [self.reference] if self.reference and self.op_test_cases else []
        return render("test.py", **vars(self), test=self, spec=self.subject.spec, excerpts=excerpts)

    @property
    def stem(self) -> str:
        return f"Test{camel_case(self.subject.name)}"

    @property
    def class_name(self) -> str:
        if self.subject.is_new:
            name = f"{self.stem}API"
        elif self.subject.origin:
            name = f"{self.stem}Regression"
        else:
            name = f"{self.stem}Cases"
        return name if self.number == 1 else f"{name}{self.number}"

    @property
    def function(self) -> str:
        return self.subject.name if self.api else self.subject.dotted

    @property
    def has_bfloat16(self) -> bool:
        return any("bfloat16" in (sample.case.dtype, *_dtypes(sample)) for sample in self.samples)

    @property
    def wrapper_parameters(self) -> list[Arg] | None:
        """The parameters of a function between OpTest and the API, or None if it needs none.

        OpTest passes the kernel's parameters in their order, and a list of one as its item.
        """
        spec = self.subject.spec
        assert spec.forward.kernel
        passed = resolve_params(spec.forward, spec.forward.params_of(spec.forward.kernel))
        ordered = list(
            dict.fromkeys([a for a in passed if a in spec.call_args] + [*spec.call_args])
        )
        has_list = any(each.is_list for each in spec.forward.output)
        has_list |= any(arg.type.is_list for arg in spec.forward.inputs)
        is_plain = self.subject.own_api is None and not (spec.api.aliases or spec.api.out)
        is_plain &= not spec.forward.optional and not has_list
        return None if is_plain and ordered == list(spec.call_args) else ordered

    def arguments(self, args: Args) -> str:
        """Return the statement that sets a sample's arguments, in the order of the call."""
        spec, is_core = self.subject.spec, self.subject.origin is not None
        items = []
        for arg in spec.forward.args if is_core else spec.call_args:
            value = python(args.get(arg.name))
            if is_core and arg.type.kind == "place":
                value = "paddle.CPUPlace()"
            elif is_core and arg.type.kind == "dtype":
                value = f"paddle.core.DataType.{str(args[arg.name] or 'undefined').upper()}"
            items.append(f"'{arg.name}': {value}")
        return _display("args = {", items, "}")

    @staticmethod
    def arrays(name: str, arrays: Sequence[Array | None] | dict[TensorRef, Array]) -> str:
        def shown(array: Array | None) -> str:
            return "None" if array is None else literals.array(array, exact=False)

        if isinstance(arrays, dict):
            return _display(f"{name} = {{", [f"'{k}': {shown(v)}" for k, v in arrays.items()], "}")
        return _display(f"{name} = [", list(map(shown, arrays)), "]")

    def configuration(self, chosen: OpTestCase) -> Iterator[str]:
        """Yield the statements of one class's init_config."""
        spec, args = self.subject.spec, chosen.case.args
        inputs = [arg for arg in spec.forward.inputs if args[arg.name] is not None]
        present = {ref.name for ref in chosen.outputs}
        outputs = [each for each in spec.forward.visible_outputs if each.name in present]
        yield from _input_statements(chosen, inputs)
        if self.reference and len(outputs) == len(spec.forward.output):
            given = [
                f"{arg.python_name}={arg.python_name if arg in inputs else python(args[arg.name])}"
                for arg in spec.call_args
            ]
            yield f"{', '.join(o.name for o in outputs)} = ref_{spec.name}({', '.join(given)})"
        else:
            yield from (_output_statement(chosen, output) for output in outputs)
        named = {arg.name: _named(arg.name, arg.python_name, arg.type.is_list) for arg in inputs}
        yield _dictionary("self.inputs", named)
        attributes = {
            arg.name: _attribute(arg, args[arg.name])
            for arg in spec.call_args
            if not arg.is_tensor and args[arg.name] is not None
        }
        yield _dictionary("self.attrs", attributes)
        yield _dictionary("self.outputs", {o.name: _named_output(chosen, o) for o in outputs})

    @staticmethod
    def names(refs: Sequence[TensorRef]) -> list[str]:
        """Return the names that OpTest gives these tensors."""
        return [ref.name if ref.index is None else f"{ref.name}{ref.index}" for ref in refs]


def _dtypes(sample: Sample) -> list[str]:
    return [array.dtype.name for array in sample.case.tensors.values()]


def _input_statements(chosen: OpTestCase, inputs: Sequence[Arg]) -> Iterator[str]:
    """Yield the statements that draw each input, or that spell it out if it was not drawn."""
    if chosen.draws:
        yield f"rng = np.random.RandomState({chosen.seed})"
    for arg in inputs:
        draws = [str(draw) for ref, draw in chosen.draws.items() if ref.name == arg.name]
        if not draws:
            value = python(chosen.case.args[arg.name])
        elif arg.type.is_list:
            value = f"[{', '.join(draws)}]"
        else:
            value = draws[0]
        yield literals.statement(f"{arg.python_name} = {value}")


def _output_statement(chosen: OpTestCase, output: Output) -> str:
    arrays = [
        literals.array(array, exact=False)
        for ref, array in chosen.outputs.items()
        if ref.name == output.name
    ]
    if output.is_list:
        return _display(f"{output.name} = [", arrays, "]")
    return literals.statement(f"{output.name} = {arrays[0]}")


def _attribute(arg: Arg, value: object) -> str:
    return f"paddle.{value}" if arg.type.kind == "dtype" else python(value)


def _named_output(chosen: OpTestCase, output: Output) -> str:
    array = chosen.outputs.get(TensorRef(output.name))
    if array is not None and array.ndim == 0:
        return f"np.asarray({output.name})"  # A reference may give a NumPy scalar for it.
    return _named(output.name, output.name, output.is_list)


def _named(name: str, variable: str, is_list: bool) -> str:
    """Return a tensor or a list as OpTest takes it, which wants a name for each item of a list."""
    if is_list:
        return f"[(f'{name}{{i}}', np.asarray(t)) for i, t in enumerate({variable})]"
    return variable


def _dictionary(variable: str, values: dict[str, str]) -> str:
    items = ", ".join(f"'{key}': {value}" for key, value in values.items())
    return f"{variable} = {{{items}}}"


def _display(opening: str, items: Sequence[str], closing: str) -> str:
    """Return a statement that lists the items, one below the other if any has several lines."""
    if not any("\n" in item for item in items):
        return opening + ", ".join(items) + closing
    lines = [f"    {line}" for item in items for line in f"{item},".split("\n")]
    return literals.statement("\n".join([opening, *lines, closing]))
