"""What stays the same throughout one check."""

from dataclasses import dataclass

from opkit.build.paddle_install import PaddleInstall
from opkit.check.options import CheckOptions
from opkit.check.oracle.references import References
from opkit.run.loadable import OpUnderTest
from opkit.spec.op_spec import OpSpec


@dataclass(frozen=True)
class CheckJob:
    op: OpUnderTest
    paddle: PaddleInstall
    references: References
    options: CheckOptions

    @property
    def spec(self) -> OpSpec:
        return self.op.spec
