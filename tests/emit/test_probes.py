"""Where probes go in C++, and where they must not."""

import re

import pytest

from opkit.source.probes import with_probes

pytestmark = pytest.mark.unit


def probed(body):
    text, _ = with_probes(f"void F() {{ {body} }}", 0)
    short = re.sub(r"::opkit::Reach<\d+>\(\); ", "@", text)
    return re.sub(r"::opkit::Branch<\d+>\(bool\(\((.*?)\)\)\)", r"?\1?", short)[11:-2]


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        ("a(); b();", "@a(); @b();"),
        (
            "if (a) b(); else if (c) d(); else e();",
            "@if (?a?) { @b(); } else if (?c?) { @d(); } else { @e(); }",
        ),
        (
            "for (int i = 0; i < n; ++i) if (a) b();",
            "@for (int i = 0; ?i < n?; ++i) { @if (?a?) { @b(); } }",
        ),
        ("x = a ? b : c;", "@x = ?a? ? b : c;"),
        ("switch (a) { case 1: b(); break; }", "@switch (a) { case 1: @b(); @break; }"),
        ("while (true) { a(); }", "@while (true) { @a(); }"),
        ("if constexpr (a) { b(); }", "@if constexpr (a) { @b(); }"),
        ("if (int a = f()) { b(); }", "@if (int a = f()) { @b(); }"),
        ("constexpr int a = b ? 1 : 2;", "constexpr int a = b ? 1 : 2;"),
        ("__shared__ float a[4]; b();", "__shared__ float a[4]; @b();"),
        ("\n#pragma unroll\nfor (;;) { a(); }", "\n#pragma unroll\nfor (;;) { @a(); }"),
        ('a("if (b) c;"); // d();\n', '@a("if (b) c;"); // d();\n'),
    ],
)
def test_probes_keep_the_meaning_of_the_code(body, expected):
    assert probed(body) == expected


def test_a_registration_is_no_code_of_the_kernels():
    text = "PD_REGISTER_KERNEL(a, CPU, ALL_LAYOUT, phi::A, float) { kernel->InputAt(0); }"
    assert with_probes(text, 0) == (text, [])


def test_every_line_keeps_its_number():
    text = "// 中文\r\nvoid F() {\r\n  if (a)\r\n    b();\r\n}\r\n"
    result, probes = with_probes(text, 7)
    assert result.splitlines()[3] == "    { ::opkit::Reach<10>(); b(); }"
    assert [probe.line for probe in probes] == [3, 3, 3, 4]
