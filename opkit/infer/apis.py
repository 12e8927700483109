"""The folder that checks an installed API, from its dotted name."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, replace

from opkit.base.columns import paragraph
from opkit.base.errors import OpkitError
from opkit.base.messages import Message, listed, message_of, translate
from opkit.base.results import Unavailable
from opkit.build.paddle_install import PaddleInstall
from opkit.emit.sources import skeletons
from opkit.infer import abilities, in_paddle, in_torch
from opkit.infer.adapters import Adapter, adapter_for
from opkit.infer.describing import assumptions_of, describe, without_fixed_defaults
from opkit.infer.description import Description, UndescribedError
from opkit.infer.docstrings import Call
from opkit.infer.formulas import Reference, namesakes
from opkit.infer.in_paddle import InstalledApi
from opkit.infer.probing import Prober, torch_worker
from opkit.infer.samples import guessed_description
from opkit.infer.signatures import Signature, bind
from opkit.run.host.handle import Worker, WorkerDiedError
from opkit.run.host.server_configs import server_for_paddle
from opkit.spec.document import print_in_line, print_spec
from opkit.spec.folder import REFERENCE
from opkit.spec.grammar import Arg
from opkit.spec.op_spec import OpSpec
from opkit.spec.problems import SpecError
from opkit.spec.sources import SPEC

_SECONDS = 60
_NO_ARGUMENTS = ("name", "out", "inplace", "device", "requires_grad", "pin_memory")
"""From one of these on, parameters say how to call and not what to compute."""


@dataclass(frozen=True)
class ApiFolder:
    api: str
    files: dict[str, str]
    assumptions: tuple[str, ...] = ()
    why_undescribed: str = ""
    """If there is a reason, the files are only something to start from."""
    is_adapted: bool = False


def paddle_worker(paddle: PaddleInstall) -> Worker[dict[str, str]]:
    return Worker(server_for_paddle(paddle), dict[str, str], timeout=_SECONDS)


def look_up(paddle: PaddleInstall, name: str) -> InstalledApi | Unavailable:
    with closing(paddle_worker(paddle)) as worker:
        return worker.call(in_paddle.look_up, name)


def example_calls(paddle: PaddleInstall, name: str, op: str = "") -> tuple[list[Call], list[Call]]:
    with closing(paddle_worker(paddle)) as worker:
        try:
            return worker.call(in_paddle.example_calls, name, op)
        except WorkerDiedError:
            return [], []  # Calls can be made up too.


def references_for(signature: Signature, names: Sequence[str], adapter: Adapter) -> list[Reference]:
    """Return the calls of torch that may stand for a function. Raises `UndescribedError`."""
    if adapter.why_not:
        raise UndescribedError(Message(adapter.why_not))
    wanted = [adapter.torch] if adapter.torch else [n for each in names for n in namesakes(each)]
    with closing(torch_worker()) as worker:
        overloads = worker.call(in_torch.signatures, list(dict.fromkeys(wanted)))
    references = list(Reference.candidates(signature, adapter, overloads))
    if not references:
        raise UndescribedError(Message("torch has no function of that name"))
    return references


def folder_for_api(paddle: PaddleInstall, name: str) -> ApiFolder:
    """Raises `OpkitError` if there is no such API. An in-place variant gets the plain API's."""
    api = look_up(paddle, name)
    if isinstance(api, Unavailable):
        raise OpkitError(api.reason)
    plain = look_up(paddle, name[:-1]) if name.endswith("_") else None
    try:
        if isinstance(plain, InstalledApi):
            description = _describe_api(paddle, plain)
            if description.inplace:
                return _folder_of(plain, description)
            raise UndescribedError(
                Message("it does not do in place what {api} does", api=plain.name)
            )
        return _folder_of(api, _describe_api(paddle, api))
    except UndescribedError as error:
        return _folder_to_start_from(api, message_of(error))


def positional_parameters(api: InstalledApi) -> Signature:
    """Return the parameters that op.yaml can have, since it passes them by position."""
    found = []
    for each in api.signature:
        if each.is_keyword_only or each.name in _NO_ARGUMENTS:
            break
        found.append(each)
    return tuple(found)


def examples_among(calls: Sequence[Call], api: InstalledApi) -> list[dict[str, object]]:
    """Return the arguments of those calls that op.yaml could make."""
    names = [each.name for each in positional_parameters(api)]
    others = [each for each in api.signature if each.name not in (*names, "name")]
    return [
        {name: args[name] for name in names}
        for args in (bind(api.signature, *call) for call in calls)
        if args and all(args[each.name] is each.default for each in others)
    ]


def _describe_api(paddle: PaddleInstall, api: InstalledApi) -> Description:
    signature = positional_parameters(api)
    if not api.returns_tensors:
        raise UndescribedError(Message("it is no function that returns tensors"))
    if not signature:
        raise UndescribedError(Message("it has no signature with positional parameters"))
    references = references_for(signature, api.aliases, adapter_for(api.aliases))
    examples = examples_among(example_calls(paddle, api.name)[0], api)
    with closing(Prober(paddle, api.name)) as prober:
        name = api.name.rpartition(".")[2]
        description = describe(prober, name, signature, examples, references)
        description = without_fixed_defaults(description, only_last=True)
        if api.has_in_place_variant:
            description = abilities.with_in_place_variant(prober, description)
    return description


def _folder_of(api: InstalledApi, description: Description) -> ApiFolder:
    try:
        spec = description.spec(api.name)
    except SpecError as error:
        reason = Message("op.yaml cannot say what it takes: {error}", error=error)
        raise UndescribedError(reason) from None
    unpassed = [
        each.name
        for each in api.signature
        if each.name not in (*description.sample, *_NO_ARGUMENTS)
    ]
    said = assumptions_of(description, unpassed)
    files = {SPEC: as_comments(said) + print_spec(spec), REFERENCE: description.reference_text}
    inputs = [_with_domain(arg, spec) for arg in spec.forward.args]
    valid = Message("The valid inputs are: {inputs}.", inputs=listed(inputs))
    is_adapted = description.reference.adapter != Adapter()
    return ApiFolder(api.name, files, (said[0], valid, *said[1:]), is_adapted=is_adapted)


def _with_domain(arg: Arg, spec: OpSpec) -> str:
    domain = spec.domain(arg.name).to_dict()
    return f"{arg.type_name} {arg.name} {print_in_line(domain) if domain else ''}".rstrip()


def _folder_to_start_from(api: InstalledApi, reason: str) -> ApiFolder:
    guessed = guessed_description(api.name.rpartition(".")[2], positional_parameters(api))
    spec = replace(guessed.spec(api.name), strict=True)
    note = Message("This is only a guess from the type hints, because {reason}.", reason=reason)
    files = {SPEC: as_comments([note]) + print_spec(spec), REFERENCE: skeletons(spec)[REFERENCE]}
    return ApiFolder(api.name, files, why_undescribed=reason)


def as_comments(texts: Sequence[str]) -> str:
    return "".join(paragraph(translate(text), "# ", "#   ") + "\n" for text in texts)
