"""Checks of the forward pass against the references."""

from dataclasses import replace

import numpy as np

from opkit.base.errors import OpkitError
from opkit.base.messages import Message, lines, listed
from opkit.base.results import Verdict
from opkit.check.arrays import digest_of_arrays, widened
from opkit.check.case_run import CaseRun, failure_of, with_printed
from opkit.check.cases.case import Case, show_named
from opkit.check.checks.definition import Check, ignored_by_references
from opkit.check.failure import Failure, Symptom
from opkit.check.oracle import answers
from opkit.check.oracle.answers import Opinion, Refusal
from opkit.check.oracle.reference_module import Rejection
from opkit.check.oracle.references import ReferenceDiedError
from opkit.check.verdicts import AllowedRefusal, Verified
from opkit.run.calls import Crash, Meta, Outcome, Raised, Request, Run, Stage
from opkit.run.host.targets import Ability
from opkit.spec.dtypes import DTYPES
from opkit.spec.folder import NUMPY, TORCH, VERIFY
from opkit.spec.op_spec import OpSpec


def advice_to_refuse(spec: OpSpec) -> Message:
    if spec.kind.has_infer_meta:
        return Message(
            "This input is invalid, and the op does not refuse it. Check this in InferMeta with "
            "PADDLE_ENFORCE, or in the kernel if only a tensor's values show it."
        )
    return Message(
        "This input is invalid, and the op does not refuse it. Check this with PD_CHECK or, if the "
        "op trusts its callers, waive `refusal` in op.yaml."
    )


def check_forward(run: CaseRun) -> Verdict | None:
    """The outputs have the right values, for an input that some reference accepts."""
    if run.is_invalid:
        return None
    expected, outcome = run.expected, run.outcome()
    if isinstance(outcome, Raised) and outcome.is_refusal:
        if expected.refusals or run.case.validity == "doubtful":
            notes = (Message("references disagree on refusing"),) if expected.refusals else ()
            return AllowedRefusal("pass", Message("refused, which is allowed"), notes=notes)
        if not expected.opinions and run.case.validity != "optional":
            reason = Message(
                "no reference says whether it is right to raise {error}", error=outcome.message
            )
            return Verdict("skip", reason)
    answer = run.require_answer(outcome)
    if run.references.has(VERIFY):
        return _verified(run, answer)
    if not expected.opinions:
        return Verdict("skip", listed(expected.abstentions))
    if run.spec.random:
        return Verdict("skip", Message("the outputs are random, and reference.py has no verify"))
    if not run.matching_opinions:
        return Verdict("skip", Message("the shapes differ"))
    verdict = run.verdict_on_outputs
    return with_printed(verdict, answer.printed) if isinstance(verdict, Failure) else verdict


def _verified(run: CaseRun, answer: Run) -> Verdict:
    case = run.case
    try:
        said = run.references.ask(answers.verify, answer.outputs, case.args, case.dtype)
    except OpkitError:
        if case.validity != "optional":
            raise
        return Verdict(
            "skip", Message("verify cannot cope with this case: {case}", case=case.title)
        )
    if isinstance(said, Rejection):
        if case.off_default and _verify_ignores(run, case.off_default.name):
            return ignored_by_references(case.off_default.name)
        detail = Message("verify rejects the outputs: {reason}", reason=said.reason)
        detail = lines(detail, *_shown_outputs(run, answer))
        return Failure(detail, Symptom.REJECTED_BY_VERIFY, variant=said.line)
    if said.opinions:
        return _as_far_as_verify_looks(run, answer)
    if not said.refusals:
        return Verdict("skip", said.abstentions[0])
    if run.expected.opinions or case.validity != "valid":
        return Verdict("skip", said.refusals[0].title)
    cause = Message("The op takes an input that it should refuse, or verify trips over an output.")
    return Failure(_not_refused(run, answer, said.refusals[0]), Symptom.NOT_REFUSED, cause=cause)


def _verify_ignores(run: CaseRun, attribute: str) -> bool:
    """Return whether `verify` takes for this case what the op gives at the attribute's default."""
    case, arg = run.case, run.spec.forward.arg(attribute)
    at_default = run.probe(case.args | {attribute: arg and arg.default_value}, None)
    if at_default is None:
        return False
    said = run.references.ask(answers.verify, at_default.outputs, case.args, case.dtype)
    return not isinstance(said, Rejection) and bool(said.opinions)


def _as_far_as_verify_looks(run: CaseRun, answer: Run) -> Verdict:
    """Return a pass that counts only the outputs of which `verify` rejects a spoiled copy."""
    case, outputs = run.case, run.outputs_of(answer)
    try:
        looks = run.references.ask(answers.verify_looks_at, answer.outputs, case.args, case.dtype)
    except ReferenceDiedError:
        looks = [True] * len(outputs)  # A spoiled index crashed it, so it does look.
    asked = {
        ref: ref.tensor.name if ref.tensor else ref.title for ref in outputs if outputs[ref].size
    }
    judged = [ref for ref in asked if looks[ref.position]]
    verdict = Verified(
        "pass",
        Message("judged by verify"),
        compared=sum(outputs[ref].size for ref in judged),
        asked=frozenset(asked.values()),
        judged=frozenset(asked[ref] for ref in judged),
    )
    if asked and not judged:
        return replace(verdict, status="skip", detail=Message("verify accepts spoiled outputs too"))
    return verdict


def check_refusal(run: CaseRun) -> Verdict | None:
    """What every reference refuses, the op refuses too, with an error and not a crash."""
    if not run.is_invalid:
        return None
    expected, outcome = run.expected, run.outcome()
    if isinstance(outcome, Crash):
        return replace(
            failure_of(run.spec, outcome, run.case, Message("on invalid input")),
            cause=advice_to_refuse(run.spec),
        )
    if isinstance(outcome, Raised) and outcome.is_slip:
        return failure_of(run.spec, outcome, run.case, Message("on invalid input"))
    if not expected.is_refused or run.case.validity == "doubtful":
        return Verdict("skip", Message("no crash, and the references do not insist on an error"))
    if isinstance(outcome, Raised) and outcome.is_refusal:
        return Verdict("pass", outcome.message)
    if isinstance(outcome, Run) and _only_torch_minds_emptiness(run, outcome):
        note = Message("torch refuses an empty tensor for which the op gives an empty result")
        return Verdict("skip", note, notes=(note,))
    refusal = expected.refusals[0]
    detail = _not_refused(run, outcome, refusal)
    if not run.spec.strict and _depends_on_fresh_memory(run):
        cause = Message("The op takes an input that has no result, and writes none.")
        detail = lines(Message("the outputs are leftover memory"), detail)
        return Failure(detail, Symptom.UNWRITTEN, cause=cause)
    return Failure(
        detail,
        Symptom.NOT_REFUSED,
        variant=refusal.fingerprint,
        cause=advice_to_refuse(run.spec),
        may_be_convention=True,
    )


def _depends_on_fresh_memory(run: CaseRun) -> bool:
    first, second = run.outcome(), run.outcome(memory=1)
    if not (isinstance(first, Run) and isinstance(second, Run)):
        return False
    return digest_of_arrays(first.outputs) != digest_of_arrays(second.outputs)


def _only_torch_minds_emptiness(run: CaseRun, answer: Run) -> bool:
    """Many of torch's functions take no empty tensor, although the result is plain."""
    is_torchs = all(each.source == TORCH and each.is_librarys for each in run.expected.refusals)
    has_empty_input = any(array.size == 0 for array in run.case.tensors.values())
    gives_nothing = not any(output.size for output in answer.outputs)
    return is_torchs and run.case.validity == "valid" and has_empty_input and gives_nothing


def _not_refused(run: CaseRun, outcome: Outcome, refusal: Refusal) -> Message:
    detail = Message(
        "the op raises no error, and {source} raises {error}",
        source=refusal.source,
        error=refusal.error,
    )
    return lines(detail, *_shown_outputs(run, outcome)) if isinstance(outcome, Run) else detail


def _shown_outputs(run: CaseRun, answer: Run) -> list[str]:
    return [show_named(ref.title, array) for ref, array in run.outputs_of(answer).items()]


def check_shape(run: CaseRun) -> Verdict | None:
    """The outputs have the number and the shapes of one reference's."""
    outputs, opinions = run.require_usual().outputs, run.expected.opinions
    if not opinions:
        return None
    if run.matching_opinions:
        return Verdict("pass")
    wanted, source = opinions[0].narrow, opinions[0].source
    if len(outputs) != len(wanted):
        detail = Message(
            "there are {count} outputs, and {source} gives {expected}",
            count=len(outputs),
            source=source,
            expected=len(wanted),
        )
        return Failure(detail, Symptom.WRONG_COUNT)
    index = next(i for i, output in enumerate(outputs) if output.shape != wanted[i].shape)
    detail = Message(
        "{output} has the shape {shape}, and {source} gives {expected}",
        output=run.output_ref(index).title,
        shape=list(outputs[index].shape),
        source=source,
        expected=list(wanted[index].shape),
    )
    cause = Message("The dims that InferMeta or the kernel sets are wrong for this input.")
    return Failure(detail, Symptom.WRONG_SHAPE, variant=index, cause=cause)


def check_dtype(run: CaseRun) -> Verdict | None:
    """Each output has a dtype that one of the references allows."""
    outputs = run.require_usual().outputs
    opinions = [each for each in run.expected.opinions if len(each.narrow) == len(outputs)]
    if not opinions:
        return None
    for index, output in enumerate(outputs):
        if not any(
            output.dtype.name in _dtypes_allowed(run.case, each, index) for each in opinions
        ):
            detail = Message(
                "{output} is {dtype}, and {source} gives {expected}",
                output=run.output_ref(index).title,
                dtype=output.dtype.name,
                source=opinions[-1].source,
                expected=_dtypes_allowed(run.case, opinions[-1], index)[0],
            )
            cause = Message("Look at set_dtype in InferMeta, and at the type given to Alloc.")
            return Failure(
                detail, Symptom.WRONG_DTYPE, variant=index, cause=cause, may_be_convention=True
            )
    return Verdict("pass")


def _dtypes_allowed(case: Case, opinion: Opinion, index: int) -> list[str]:
    given, own = opinion.narrow[index].dtype.name, DTYPES[case.dtype]
    if own.is_half and given == "float32":
        return [own.name, given]  # The reference ran in float32.
    # NumPy widens to float64 at the least excuse, such as np.zeros or a list of Python floats.
    is_asked_for = any(isinstance(value, str) and value == given for value in case.args.values())
    is_widened = given == widened(np.zeros(0, own.numpy)).dtype.name
    if opinion.source == NUMPY and is_widened and not is_asked_for:
        return [given, own.name]
    return [given]


def check_infer_meta(run: CaseRun) -> Verdict | None:
    """The kernel makes what InferMeta says it will, for a static graph is built on that."""
    outcomes: list[Outcome] = [run.require_usual()]
    if not run.spec.kind.has_infer_meta:
        return _check_inference(run)
    if Stage.BACKWARD in run.stages:
        outcomes.append(run.outcome(Stage.BACKWARD))
    for outcome in outcomes:
        if isinstance(outcome, Run) and (failure := unlike_infer_meta(run.spec, outcome)):
            return failure
    return Verdict("pass")


def _check_inference(run: CaseRun) -> Verdict | None:
    """A custom op's shape and dtype functions get runs of their own, as a plain one has none."""
    requests = _inferring(run)
    for stage, request in zip(run.stages, requests, strict=False):
        if isinstance(run.outcome(stage), Run):
            setting = Message("as its shapes and dtypes are inferred")
            if failure := unlike_infer_meta(
                run.spec, run.require_answer(run.run(request), setting)
            ):
                return replace(failure, stage=stage)
    return Verdict("pass") if requests else None


def _inferring(run: CaseRun) -> list[Request]:
    if run.spec.kind.has_infer_meta or not run.case.is_structural:
        return []
    run.require_usual()
    return [replace(run.request(stage), mode="inferred") for stage in run.stages]


def usual_backward(run: CaseRun) -> list[Request]:
    """Return the request for the usual backward run, unless that has been made."""
    is_runnable = all(entry.is_runnable for entry in run.spec.defined_entries[1:2])
    return run.still_to_run(Stage.BACKWARD) if is_runnable else []


def unlike_infer_meta(spec: OpSpec, answer: Run) -> Failure | None:
    for each in answer.declared:
        if not _agrees(each.inferred, each.actual):
            detail = Message(
                "{source} says that {output} is {inferred}, and the kernel makes it {actual}",
                source="InferMeta" if spec.kind.has_infer_meta else Message("inference"),
                output=each.name,
                inferred=each.inferred.title,
                actual=each.actual.title,
            )
            cause = Message(
                "InferMeta must set dims and dtype. A size that depends on the data is -1."
            )
            return Failure(detail, Symptom.UNLIKE_INFER_META, variant=each.name, cause=cause)
    return None


def _agrees(inferred: Meta, actual: Meta) -> bool:
    shape = actual.shape or ()
    if (
        inferred.dtype != actual.dtype
        or inferred.shape is None
        or len(inferred.shape) != len(shape)
    ):
        return False
    # A size of -1 says that it depends on the data.
    return all(said in (-1, size) for said, size in zip(inferred.shape, shape, strict=True))


CHECKS = (
    Check(
        "forward",
        check_forward,
        is_cheap=True,
        follows_references=True,
        requests=CaseRun.still_to_run,
    ),
    Check("shape", check_shape, is_cheap=True, follows_references=True, infer_meta_sets=("dims",)),
    Check("dtype", check_dtype, infer_meta_sets=("dtype",)),
    Check(
        "infermeta",
        check_infer_meta,
        Ability.INFER_META,
        is_cheap=True,
        infer_meta_sets=("dims", "dtype"),
        requests=lambda run: [*usual_backward(run), *_inferring(run)],
    ),
    Check("refusal", check_refusal, infer_meta_sets=()),
)
