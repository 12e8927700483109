"""The text of an exported test: on OpTest for a new op, and on plain unittest for any."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from opkit.check.examples import OpTestCase, Sample
from opkit.emit.signatures import resolve_params
from opkit.run.tensors import Args, TensorRef
from opkit.source.python_excerpts import Excerpt
from opkit.spec.dtypes import Array
from opkit.spec.grammar import Arg, camel_case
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
    """One that the API refuses in a static graph."""
    has_static: bool = field(default=True, kw_only=True)
    number: int = 1
    """Among the classes of its name in one file."""

    def __str__(self) -> str:
        excerpts = [each for each in (self.api, self.verify) if each]
        excerpts += [self.reference] if self.reference and self.op_test_cases else []
        return render("test.py", **vars(self), test=self, spec=self.subject.spec, excerpts=excerpts)

    @property
    def stem(self) -> str:
        return f"Test{camel_case(self.subject.name)}"

    @property
    def class_name(self) -> str:
        kind = "API" if self.subject.is_new else "Regression" if self.subject.origin else "Cases"
        return self.stem + kind + str(self.number) * (self.number > 1)

    @property
    def function(self) -> str:
        return self.subject.name if self.api else self.subject.dotted

    @property
    def has_bfloat16(self) -> bool:
        return any("bfloat16" in (sample.case.dtype, *_dtypes(sample)) for sample in self.samples)

    @property
    def wrapper_parameters(self) -> list[Arg] | None:
        """OpTest passes the kernel's parameters in their order, and a list of one as its item."""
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
        """For a sample, in the order of the call."""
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
        """The statements of one class's init_config."""
        spec, args = self.subject.spec, chosen.case.args
        inputs = [arg for arg in spec.forward.inputs if args[arg.name] is not None]
        if chosen.draws:
            yield f"rng = np.random.RandomState({chosen.seed})"
        for arg in inputs:
            draws = [str(each) for label, each in chosen.draws.items() if label.name == arg.name]
            drawn = f"[{', '.join(draws)}]" if arg.type.is_list else "".join(draws)
            yield literals.statement(
                f"{arg.python_name} = {drawn if draws else python(args[arg.name])}"
            )
        outputs = [
            o
            for o in spec.forward.visible_outputs
            if any(ref.name == o.name for ref in chosen.outputs)
        ]
        if self.reference and len(outputs) == len(spec.forward.output):
            given = [
                f"{arg.python_name}={arg.python_name if arg in inputs else python(args[arg.name])}"
                for arg in spec.call_args
            ]
            yield f"{', '.join(o.name for o in outputs)} = ref_{spec.name}({', '.join(given)})"
        else:
            for output in outputs:
                own = [
                    literals.array(a, exact=False)
                    for k, a in chosen.outputs.items()
                    if k.name == output.name
                ]
                yield (
                    _display(f"{output.name} = [", own, "]")
                    if output.is_list
                    else literals.statement(f"{output.name} = {own[0]}")
                )
        named = [f"'{a.name}': {_named(a.name, a.python_name, a.type.is_list)}" for a in inputs]
        yield f"self.inputs = {{{', '.join(named)}}}"
        attributes = [
            arg for arg in spec.call_args if not arg.is_tensor and args[arg.name] is not None
        ]
        values = [
            f"'{a.name}': "
            + (f"paddle.{args[a.name]}" if a.type.kind == "dtype" else python(args[a.name]))
            for a in attributes
        ]
        yield f"self.attrs = {{{', '.join(values)}}}"
        named = [
            f"'{o.name}': "
            + (
                f"np.asarray({o.name})"
                if TensorRef(o.name) in chosen.outputs
                and not chosen.outputs[TensorRef(o.name)].ndim
                else _named(o.name, o.name, o.is_list)
            )
            for o in outputs
        ]
        yield f"self.outputs = {{{', '.join(named)}}}"

    @staticmethod
    def names(refs: Sequence[TensorRef]) -> list[str]:
        """Return the names that OpTest gives these tensors."""
        return [ref.name if ref.index is None else f"{ref.name}{ref.index}" for ref in refs]


def _dtypes(sample: Sample) -> list[str]:
    return [array.dtype.name for array in sample.case.tensors.values()]


def _named(name: str, variable: str, is_list: bool) -> str:
    return (
        f"[(f'{name}{{i}}', np.asarray(t)) for i, t in enumerate({variable})]"
        if is_list
        else variable
    )


def _display(opening: str, items: Sequence[str], closing: str) -> str:
    if not any("\n" in item for item in items):
        return opening + ", ".join(items) + closing
    lines = [f"    {line}" for item in items for line in f"{item},".split("\n")]
    return literals.statement("\n".join([opening, *lines, closing]))
