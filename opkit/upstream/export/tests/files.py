"""Which of upstream's test files an op's tests belong in."""

import re

from opkit.upstream.checkout import Checkout, yaml_folder

TESTS = "test/legacy_test"


def usual_test_file(op: str) -> str:
    return f"{TESTS}/test_{op}_op.py"


def existing_test_file(op: str, checkout: Checkout) -> str:
    """Return the file that tests one of upstream's ops, or the usual name if none does.

    Many are named after the op's legacy name, as remainder's is after elementwise_mod. Others hold
    a family of ops, as test_activation_op.py does.
    """
    op = op.removesuffix("_")
    compat = f"{yaml_folder(checkout.ops_yaml)}/op_compat.yaml"
    text = checkout.read(compat) if checkout.has(compat) else ""
    names = [op, *re.findall(rf"^- op *: *{op}_? *\((\w+)\)", text, re.MULTILINE)]
    for path in map(usual_test_file, reversed(names)):
        if checkout.has(path):
            return path
    op_type = re.compile(rf"op_type = ['\"](?:{'|'.join(names)})['\"]")
    counts = {
        path: len(op_type.findall(checkout.read(path)))
        for path in checkout.paths(TESTS, "test_*_op.py")
    }
    if any(counts.values()):
        return max(counts, key=counts.__getitem__)
    plain = f"{TESTS}/test_{op}.py"
    return plain if checkout.has(plain) else usual_test_file(op)
