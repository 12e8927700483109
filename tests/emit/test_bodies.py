import pytest
from hypothesis import given
from hypothesis import strategies as st

from opkit.source.bodies import block_of, find_bodies, find_slip_in_body
from opkit.source.spans import splice

pytestmark = pytest.mark.unit

BEFORE = "namespace phi {\n\ntemplate <typename T>\nvoid F(T* out) "
AFTER = '\n\n/* G */ void G() { f(")\\""); }\n\n}  // namespace phi\n\nREGISTER(f, float) {}\n'
PIECES = [
    *"{}()[];\"'\\\n<>= ",
    *("/*", "*/", "//", 'R"(', ')"', "\n#if 0\n", "\n#ifdef A\n", "\n#else\n", "\n#endif\n"),
    *("\n#define B ", "if ", "namespace ", "void F() ", "1'000", "中"),
]


def with_body(text, body):
    return splice(text, [(find_bodies(text, "F")[0], block_of(body))])


@given(st.lists(st.sampled_from(PIECES), max_size=14).map("".join))
def test_whatever_a_body_holds_the_next_one_replaces_just_that(body):
    sound = BEFORE + "{\nint a;\n}" + AFTER
    assert with_body(with_body(sound, body), "int a;") == sound


@pytest.mark.parametrize(
    "body",
    [
        "char c = '}';  // {\nf(\"{(\", L'{');  /* ) */",
        'auto s = R"x(}")x";\nint n = 1\'000 + f(2\'000);',
        "#ifdef A\nif (a) {\n#else\nif (b) {\n#endif\n}",
        "#if 0\nold(;\n#endif",
        "#define OPEN \\\n  {\nint a;",
    ],
)
def test_a_sound_body_is_written_as_it_is(body):
    assert block_of(body) == f"{{\n{body}\n}}"


@pytest.mark.parametrize(
    ("body", "line", "words"),
    [
        ("for (;;) {\n  if (a) {\n    b();\n}", 2, "{ on this line is never closed"),
        ("for (a;\n     b;) {\n}\nif (a) {", 4, "{ on this line is never closed"),
        ("for (;;) {\n  if (a)\n    b();\n  }\n}", 4, "} on this line has nothing to close"),
        ("a();\n}\nvoid G() {", 2, "} on this line has nothing to close"),
        ("if (a) {\n  y[i = f(a);\n}", 2, "[ on this line is never closed"),
        ("if (a) {\n  f(a));\n}", 2, ") on this line has nothing to close"),
        ("#ifdef A\na();\n#else\nb(;\n#endif", 4, "( on this line is never closed"),
        ("a();\n#endif", 2, "#endif on this line has nothing to close"),
        ("a();  // C:\\", 1, "backslash"),
    ],
)
def test_a_slip_is_blamed_on_the_line_that_was_meant_otherwise(body, line, words):
    slip = find_slip_in_body(body)
    assert slip.line == line and words in slip.message
