"""What the tests do to op folders."""

import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "notebooks" / "ops"
SHARED = ROOT.parent / "shared"

FORMULA = "y[i] = std::tanh(in[i] / limit) * limit;"
"""The one line of softclip's kernel that computes."""


def file_of(op, name):
    (found,) = op.path.rglob(name)
    return found


def edit(op, name, old, new):
    """Gives the line at which the change begins."""
    file = file_of(op, name)
    text = file.read_text()
    assert old in text
    file.write_text(text.replace(old, new))
    return text[: text.index(old)].count("\n") + 1


def plant(softclip, code):
    """Put `code` in place of softclip's formula, and give the place of that line."""
    return f"kernels/cpu/softclip_kernel.cc:{edit(softclip, 'softclip_kernel.cc', FORMULA, code)}"


def failed_checks(report):
    return {finding.check for finding in report.findings}


def finding_of(report, check):
    assert check in failed_checks(report), report
    return next(finding for finding in report.findings if finding.check == check)


def opkit(*arguments, **options):
    command = [sys.executable, "-m", "opkit", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, **options)
