"""Whether a fix's test proves it: by failing before the change, and reaching the changed lines."""

from contextlib import ExitStack
from dataclasses import dataclass, replace

from opkit.base.errors import BuildError, UnsupportedError
from opkit.base.messages import Message, lines, listed, message_of, sentences
from opkit.base.results import Verdict
from opkit.build.builder import build
from opkit.build.phi_toolchain import Profile
from opkit.check.probed import ProbedSources
from opkit.run.loadable import OpUnderTest
from opkit.spec.folder import REFERENCE
from opkit.spec.original import edited_lines
from opkit.upstream.export.contents import ExportContents

_SECONDS_BEFORE = 30
"""The original may hang, and that is as good a failure as any."""
_UPSTREAMS_PERCENT = 90
_MOST_SHOWN = 8


@dataclass(frozen=True)
class Proof:
    contents: ExportContents
    test: str
    file: str

    @property
    def has_edited_statements(self) -> bool:
        with ExitStack() as stack:
            return bool(ProbedSources(self.contents.sources, stack).edited_lines())

    def fails_before(self, after: Verdict) -> Verdict:
        """Run the test on the op as it was adopted. `after` is its verdict on the folder."""
        contents, original = self.contents, self.contents.original
        if original is None:
            return Verdict("skip", Message("the source as it was adopted is no longer at hand"))
        if unshown := self._unshown_attributes(original):
            # The original refuses any call that has them, which would prove nothing.
            reason = Message(
                "no test shows what {names} does, as no value of it changes what the references "
                "give. Use it in {file}, and give its `choices` under `cases`.",
                names=listed(unshown),
                file=REFERENCE,
            )
            return Verdict("skip", reason)
        try:
            built = build(
                original.spec, original.sources, contents.paddle, Profile.FULL, extras=["bridge"]
            )
            runner = replace(contents.runner_for(original, built), seconds=_SECONDS_BEFORE)
            before = runner.test(self.test, self.file)
        except (BuildError, UnsupportedError) as error:
            reason = Message("the original does not build: {error}", error=message_of(error))
            return Verdict("skip", reason)
        if before.status == "skip":
            return before
        if not before.is_failure:
            return self._why_nothing_fails()
        if after.status != "pass":
            return Verdict("skip", Message("it fails before the change, and does not pass after"))
        heading = Message("the test passes after the change, and fails before it:")
        return Verdict("pass", lines(heading, before.detail))

    def _unshown_attributes(self, original: OpUnderTest) -> list[str]:
        """Return the new attributes for which the test has no case. Such a case has their name."""
        titles = {sample.case.title for sample in self.contents.test.samples}
        names = [arg.name for arg in self.contents.op.spec.forward.attributes]
        return [n for n in names if not original.spec.forward.arg(n) and n not in titles]

    def _why_nothing_fails(self) -> Verdict:
        heading = Message("the test passes before the change too, so it proves nothing.")
        checked = self.contents.original_check
        if checked and checked.findings:
            reason = Message(
                "The original fails {checks}, which an exported test does not repeat on the CPU. "
                "Add a test by hand.",
                checks=listed(dict.fromkeys(each.check for each in checked.findings)),
            )
            return Verdict("skip", sentences(heading, reason))
        edited = edited_lines(self.contents.sources)
        if edited and all(map(_is_for_gpu, edited)):
            return Verdict(
                "skip", Message("the change is for the GPU, and the test ran on the CPU")
            )
        remedy = Message("Yield the input that failed from cases() in {file}.", file=REFERENCE)
        return Verdict("fail", sentences(heading, remedy))

    def changed_lines(self) -> Verdict:
        """Run the test on a build with probes, and give the share of the edit that it reaches."""
        contents = self.contents
        with ExitStack() as stack:
            probed = ProbedSources(contents.sources, stack)
            op = OpUnderTest(contents.op.spec, contents.op.spec.kind(probed.sources))
            try:
                built = build(
                    op.spec,
                    op.sources,
                    contents.paddle,
                    Profile.QUICK,
                    extras=["bridge"],
                    is_traced=True,
                )
            except (BuildError, UnsupportedError):
                return Verdict("skip", Message("the code does not build with probes in it"))
            contents.runner_for(op, built, probed.marks).test(self.test, self.file)
            edited = probed.edited_lines()
            own = probed.own_lines(op.spec)
        # Another op's code is not compiled here either, and an edit to it is as good as untested.
        compiled = [
            each
            for each in edited
            if each.is_compiled or not (_is_for_gpu(each.file) or each.line in own[each.file])
        ]
        others = ""
        if count := len(edited) - len(compiled):
            others = Message("{count} more are not compiled for the CPU.", count=count)
        if not compiled:
            return Verdict(
                "skip", sentences(Message("no statement for the CPU has changed."), others)
            )
        missed = [each for each in compiled if not each.is_reached]
        percent = 100 * (len(compiled) - len(missed)) // len(compiled)
        share = Message(
            "the test reaches {reached} of {count} changed lines of C++ ({percent}%).",
            reached=len(compiled) - len(missed),
            count=len(compiled),
            percent=percent,
        )
        wanted = ""
        if percent < _UPSTREAMS_PERCENT:
            wanted = Message(
                "Upstream asks for {percent}%: yield inputs for these from cases() in {file}.",
                percent=_UPSTREAMS_PERCENT,
                file=REFERENCE,
            )
        places = [contents.sources.locate(each.file, each.line).with_code for each in missed]
        detail = lines(sentences(share, others, wanted), *places[:_MOST_SHOWN])
        return Verdict("pass" if len(missed) < len(compiled) else "fail", detail)


def _is_for_gpu(file: str) -> bool:
    return file.endswith((".cu", ".cuh", ".cu.h")) or "/gpu" in file
