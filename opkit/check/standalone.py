"""A few lines that show a fault of an installed API with NumPy, Paddle and torch alone.

A script has the inputs, the call that went wrong, the call that it is held to, and an assertion.
The second call is torch's, or Paddle's usual one if it is a variant such as a view that went wrong.
After a crash or an error there is no second call. So a script fails as long as the fault lasts.
"""

import ast
import textwrap
from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from opkit.check.arrays import widened
from opkit.check.cases.case import Case, as_literal
from opkit.check.failure import Failure, Symptom
from opkit.check.oracle.tolerance import coarsest
from opkit.run.calls import GradientQuery, Request
from opkit.run.tensors import (
    COTANGENTS,
    GradientRef,
    OutputRef,
    TensorRef,
    with_tensors,
)
from opkit.spec.dtypes import DTYPES, Array, dtype_of
from opkit.spec.folder import NUMPY, PREPARE, TORCH, VERIFY
from opkit.spec.op_spec import OpSpec

_MOST_ELEMENTS = 300
"""A larger array is not written out. Values like its own are drawn, and may not show the fault."""
_OF_LEFTOVERS = (Symptom.UNWRITTEN, Symptom.MADE_FROM_LEFTOVERS)
_OF_SHAPES = (Symptom.WRONG_SHAPE, Symptom.WRONG_COUNT)
_VIEW = '''\
def view(array):
    """Return a tensor of these values whose strides have gaps, and are in reverse order."""
    spaced = np.zeros((2 * array.shape[-1], *array.T.shape[1:]), array.dtype)
    spaced[1::2] = array.T
    strides = [stride // array.itemsize for stride in spaced[1::2].T.strides]
    base = paddle.to_tensor(spaced)
    return base.as_strided(list(array.shape), strides, spaced[0].nbytes).detach()
'''


def standalone_script(
    spec: OpSpec,
    reference: str,
    case: Case,
    request: Request,
    failure: Failure,
    *,
    is_variant: bool,
) -> str | None:
    """Return the script for a request that failed, or None if its kind of fault has none.

    `reference` is the text of reference.py. A variant is held to Paddle's usual run.
    """
    has_bfloat16 = any(array.dtype.name == "bfloat16" for array in case.tensors.values())
    # The kit, and not the op, raises for a view that is not written through.
    is_of_views = failure.symptom is Symptom.RAISED and request.mode == "inplace on views"
    if is_of_views or failure.symptom is Symptom.NOT_REFUSED or has_bfloat16 or case.line:
        return None
    script = _Script(spec, case, request, failure)
    blocks = script.blocks(_Reference.of(reference), is_variant=is_variant)
    if blocks is None:
        return None
    return "\n\n".join("\n".join(block).rstrip() for block in blocks if block)


@dataclass(frozen=True)
class _Reference:
    """`torch_reference` as lines that can stand in a script, which set `out`."""

    header: list[str]
    """The imports and the helpers."""
    body: list[str]

    @classmethod
    def of(cls, text: str) -> "_Reference | None":
        def source(node: ast.AST) -> str:
            return textwrap.dedent(ast.get_source_segment(text, node, padded=True) or "")

        nodes = ast.parse(text).body
        functions = {node.name: node for node in nodes if isinstance(node, ast.FunctionDef)}
        if TORCH not in functions:
            return None
        others = [functions.get(name) for name in (TORCH, NUMPY, PREPARE, VERIFY, "cases")]
        header = [source(node) for node in nodes if node not in others]
        header = [each for each in header if each not in ("import torch", "import numpy as np")]
        function = functions[TORCH]
        *steps, last = function.body
        returns = [node for node in ast.walk(function) if isinstance(node, ast.Return)]
        if returns != [last]:
            names = ", ".join(each.arg for each in function.args.args)
            return cls([*header, source(function)], [f"out = {TORCH}({names})"])
        steps = [step for step in steps if "raise NotImplementedError" not in source(step)]
        return cls(header, [*map(source, steps), source(last).replace("return", "out =", 1)])


@dataclass(frozen=True)
class _Script:
    spec: OpSpec
    case: Case
    request: Request
    failure: Failure

    def blocks(self, reference: _Reference | None, *, is_variant: bool) -> list[list[str]] | None:
        request, symptom = self.request, self.failure.symptom
        imports = ["import numpy as np, paddle"]
        if self.failure.status == "crash":
            calls = [self._in_paddle(request, "got")]
        elif symptom is Symptom.RAISED and request.mode != "static":
            calls = [self._in_paddle(request, "got")[:-1]]
        elif symptom is Symptom.RAISED:  # A static graph has inferred a size below -1.
            outputs = "[out]" if self._has_one_output else "out"
            sizes = f"sizes = [size for each in {outputs} for size in each.shape]"
            building = self._in_paddle(replace(request, backward=None), "got")[:-1]
            calls = [[*building, sizes, "assert min(sizes) >= -1, sizes"]]
        elif symptom is Symptom.NO_GRADIENT:
            running = self._in_paddle(request, "got")[:-1]
            calls = [[*running, "assert all(each is not None for each in grads), grads"]]
        elif symptom in _OF_LEFTOVERS:
            imports = ["import ctypes, numpy as np, paddle"]
            fill = "ctypes.CDLL(None).mallopt(-6, {})  # glibc now fills fresh memory with {}."
            calls = [
                [fill.format(0xA5, "0x5A"), *self._in_paddle(request, "got")],
                [fill.format(0xBF, "0x40"), *self._in_paddle(request, "expected")],
                self._assertion(),
            ]
        elif symptom in (Symptom.MODIFIED_INPUT, Symptom.NOT_STORED, Symptom.UNLIKE_INFER_META):
            calls = [[*self._in_paddle(request, "got"), *self._assertion_on_own_run()]]
        elif is_variant:
            usual = replace(request, mode="dynamic", unknown={}, same=None)
            if request.backward and len(request.wrt) < len(self._differentiable):
                usual = replace(usual, backward=replace(request.backward, wrt=self._differentiable))
            first, second = self._in_paddle(usual, "expected"), self._in_paddle(request, "got")
            calls = [first, second, self._assertion()]
        elif reference:
            imports = ["import numpy as np, paddle, torch", *reference.header]
            calls = [self._in_paddle(request, "got"), self._in_torch(reference), self._assertion()]
        else:
            return None
        has_views = request.mode in ("strided", "inplace on views")
        return [imports, [_VIEW] if has_views else [], self._data(), *calls]

    @property
    def _differentiable(self) -> tuple[TensorRef, ...]:
        return tuple(
            ref
            for ref, array in self.case.tensors.items()
            if ref.name in self.spec.differentiable and dtype_of(array).is_floating
        )

    @property
    def _has_one_output(self) -> bool:
        outputs = self.spec.forward.visible_outputs
        return len(outputs) == 1 and not outputs[0].is_list

    def _data(self) -> list[str]:
        query, tensors = self.request.backward, self.case.tensors
        arrays = {_data_name(ref): array for ref, array in tensors.items()}
        if query:
            arrays |= {
                _data_name(TensorRef.to_cotangent(index)): cotangent
                for index, cotangent in enumerate(query.cotangents)
                if cotangent is not None
            }
            arrays |= {f"{_name(ref)}_grad_grad": a for ref, a in (query.second or {}).items()}
        found = [f"{name} = {_array_literal(array)}" for name, array in arrays.items()]
        inputs = {ref.name for ref in tensors}
        attributes = {k: v for k, v in self.case.args.items() if k not in inputs}
        return found + [f"{name} = {as_literal(value)}" for name, value in attributes.items()]

    def _inputs(self, texts: dict[TensorRef, str]) -> list[str]:
        args = with_tensors(self.case.args, texts)
        return [
            f"{name} = {_listed(args[name]) if isinstance(args[name], list) else args[name]}"
            for name in dict.fromkeys(ref.name for ref in texts)
        ]

    def _in_paddle(self, request: Request, name: str) -> list[str]:
        feed = []

        def tensor(data: str, array: Array, unknown: Iterable[int] = ()) -> str:
            if request.mode == "static":
                feed.append(f'"{data}": {data}')
                shape = [-1 if at in unknown else size for at, size in enumerate(array.shape)]
                return f'paddle.static.data("{data}", {shape}, "{array.dtype.name}")'
            is_view = request.mode in ("strided", "inplace on views") and array.ndim and array.size
            return f"view({data})" if is_view else f"paddle.to_tensor({data})"

        found = ["paddle.enable_static()"] if request.mode == "static" else []
        found += self._inputs(
            {
                ref: tensor(_data_name(ref), array, request.unknown.get(ref, ()))
                for ref, array in self.case.tensors.items()
            }
        )
        if request.same:
            found.append(f"{request.same[1]} = {request.same[0]}")
        found += [f"{ref}.stop_gradient = False" for ref in request.wrt]
        api = f"{self.spec.builtin}{'_' if request.is_in_place else ''}"
        found += self._spread([f"out = {api}({', '.join(self.case.args)})"])
        if query := request.backward:
            cotangents = {
                index: tensor(_data_name(TensorRef.to_cotangent(index)), array)
                for index, array in enumerate(query.cotangents)
                if array is not None
            }
            grad = "paddle.static.gradients" if request.mode == "static" else "paddle.grad"
            found += self._backward(grad, query, cotangents)
        results = self._results(request)
        if request.mode == "static":
            executor = "paddle.static.Executor(paddle.CPUPlace())"
            fetched = f"{executor}.run(feed={{{', '.join(feed)}}}, fetch_list={results})"
            return [*found, f"{name} = {fetched}{'[0]' if self._has_one_result else ''}"]
        if self.failure.status == "crash":
            return found
        return [*found, f"{name} = {self._each('{}.numpy()', results)}"]

    def _in_torch(self, reference: _Reference) -> list[str]:
        def tensor(data: str, array: Array, *, has_gradient: bool = False) -> str:
            data += '.astype("float32")' if dtype_of(array).is_half else ""
            return f"torch.tensor({data}{', requires_grad=True' if has_gradient else ''})"

        found = self._inputs(
            {
                ref: tensor(_data_name(ref), array, has_gradient=ref in self.request.wrt)
                for ref, array in self.case.tensors.items()
            }
        )
        if self.request.backward:
            found.append(f"inputs = {_listed(map(str, self.request.wrt))}")
        found += self._spread(reference.body)
        if query := self.request.backward:
            cotangents = {
                index: tensor(_data_name(TensorRef.to_cotangent(index)), array)
                for index, array in enumerate(query.cotangents)
                if array is not None
            }
            found += self._backward("torch.autograd.grad", query, cotangents)
        results = self._results(self.request)
        return [*found, f"expected = {self._each('{}.numpy(force=True)', results)}"]

    @property
    def _has_one_result(self) -> bool:
        return self.failure.result is not None or (
            self._has_one_output and not self.request.backward
        )

    def _each(self, form: str, results: str) -> str:
        """Return an expression that puts the result, or each of a list of them, into a form."""
        if self._has_one_result:
            return form.format(results[1:-1])
        return f"[{form.format('each')} for each in {results}]"

    def _spread(self, call: list[str]) -> list[str]:
        return call if self._has_one_output else [*call, "out = paddle.utils.flatten(out)"]

    def _backward(self, grad: str, query: GradientQuery, cotangents: dict[int, str]) -> list[str]:
        outputs = _listed("out" if self._has_one_output else f"out[{at}]" for at in cotangents)
        is_torchs = grad.startswith("torch")
        inputs = "inputs" if is_torchs else _listed(map(str, query.wrt))
        unused = {
            "paddle.grad": ", allow_unused=True",
            "torch.autograd.grad": ", materialize_grads=True",
        }
        lenient = unused.get(grad, "") if query.second or len(query.wrt) > 1 else ""
        if query.second is None:
            return [f"grads = {grad}({outputs}, {inputs}, {_listed(cotangents.values())}{lenient})"]
        convert = "torch.tensor" if is_torchs else "paddle.to_tensor"
        tracked = "requires_grad=True" if is_torchs else "stop_gradient=False"
        first = _listed(f"{text.removesuffix(')')}, {tracked})" for text in cotangents.values())
        second = _listed(f"{convert}({_name(ref)}_grad_grad)" for ref in query.second)
        return [
            f"out_grads = {first}",
            f"first = {grad}({outputs}, {inputs}, out_grads, create_graph=True)",
            f"grads = {grad}(first, {inputs} + out_grads, {second}{lenient})",
        ]

    def _results(self, request: Request) -> str:
        """Return a list of the wrong result or, if that is not known, of all that may be."""
        result, query = self.failure.result, request.backward
        if query and isinstance(result, GradientRef):
            refs = [*query.wrt, *map(TensorRef.to_cotangent, query.used_outputs)]
            return f"[grads[{refs.index(result.tensor)}]]"
        if isinstance(result, OutputRef) and not self._has_one_output:
            return f"[out[{result.position}]]"
        outputs = "[out]" if self._has_one_output else "out"
        return f"[*{outputs}, *grads]" if query and result is None else outputs

    def _assertion(self) -> list[str]:
        if self.failure.symptom in _OF_SHAPES:
            shapes = (
                self._each("{}.shape", f"[{name}]" if self._has_one_result else name)
                for name in ("got", "expected")
            )
            return [f"np.testing.assert_equal({', '.join(shapes)})"]
        floating = [each for each in self.case.tensors.values() if dtype_of(each).is_floating]
        dtype = coarsest(*floating) if floating else DTYPES[self.case.dtype]
        eps = dtype.eps if dtype.is_floating else DTYPES["float32"].eps
        # It is less than the check allows, and more than a right formula is off by on a few values.
        tolerance = f"rtol={(2 if dtype.is_half else 16) * eps:.1g}, atol={eps:.1g}"
        if self._has_one_result:
            return [f"np.testing.assert_allclose(got, expected, {tolerance})"]
        return [
            "for a, b in zip(got, expected):",
            f"    np.testing.assert_allclose(a, b, {tolerance})",
        ]

    def _assertion_on_own_run(self) -> list[str]:
        if self.failure.symptom is Symptom.MODIFIED_INPUT:
            return [
                f"np.testing.assert_array_equal({ref}.numpy(), {_data_name(ref)})"
                for ref in self.case.tensors
            ]
        if self.failure.symptom is Symptom.NOT_STORED:
            written = self.spec.forward.inplace[0].input
            return [f"np.testing.assert_array_equal({written}.numpy(), got)"]
        outputs, arrays = (
            "[out]" if self._has_one_output else "out",
            "[got]" if self._has_one_result else "got",
        )
        return [
            f"for inferred, array in zip({outputs}, {arrays}):",
            "    assert inferred.dtype == paddle.pir.core.convert_np_dtype_to_dtype_(array.dtype)",
            "    assert inferred.ndim == array.ndim, (inferred.shape, array.shape)",
            "    for said, size in zip(inferred.shape, array.shape):",
            "        assert said in (-1, size), (inferred.shape, array.shape)",
        ]


def _name(ref: TensorRef) -> str:
    if ref.name == COTANGENTS:
        return f"out{ref.index or ''}_grad"
    return ref.name if ref.index is None else f"{ref.name}{ref.index}"


def _data_name(ref: TensorRef) -> str:
    return f"{_name(ref)}_data"


def _listed(texts: Iterable[str]) -> str:
    return f"[{', '.join(texts)}]"


def _array_literal(array: Array) -> str:
    dtype, is_large = array.dtype.name, array.size > _MOST_ELEMENTS
    if array.size > 1 and array.tobytes() == np.full_like(array, array.flat[0]).tobytes():
        return f'np.full({array.shape}, {as_literal(array.flat[0].item())}, "{dtype}")'
    if not is_large:
        return as_literal(array)
    values = np.nan_to_num(widened(array).real.astype(np.float64), posinf=0, neginf=0)
    high = values.max() if dtype_of(array).is_floating else values.max() + 1
    drawn = f"np.random.default_rng(0).uniform({values.min():.3g}, {high:.3g}, {array.shape})"
    return f'{drawn}.astype("{"int8" if dtype == "bool" else dtype}")' + (
        " > 0" if dtype == "bool" else ""
    )
