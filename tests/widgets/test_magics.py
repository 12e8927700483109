import pytest
from IPython.core.interactiveshell import InteractiveShell

from folders import EXAMPLES, FORMULA, file_of
from opkit import OpkitError
from opkit.base.files import digest


@pytest.fixture
def shell(softclip, tmp_path, monkeypatch):
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    shell = InteractiveShell.instance()
    shell.run_cell("%load_ext opkit_widgets", store_history=True).raise_error()
    shell.user_ns["op"] = softclip
    yield shell
    InteractiveShell.clear_instance()


def run(shell, cell):
    shell.run_cell(cell, store_history=True).raise_error()


def test_an_error_points_at_the_cell_and_its_line(shell, softclip, capsys):
    source = file_of(softclip, "softclip_kernel.cc").read_text()
    cell = "%%kernel op --check\n" + source.replace(FORMULA, "oops;")
    run(shell, cell)
    line = cell[: cell.index("oops")].count("\n") + 1
    assert (
        f"softclip_kernel.cc:{line - 1} (cell [2], line {line}): error" in capsys.readouterr().out
    )
    run(shell, "%%kernel op --grad --body\n\nT* dx = oops;")
    run(shell, f"%%kernel op --check\n{source}")
    assert "(cell [3], line 3): error" in capsys.readouterr().out


def test_each_magic_writes_its_file(shell, softclip):
    run(shell, "%%reference op\nREFERENCE = 1")
    run(shell, "%%infermeta op --body\n  int body;")
    run(shell, f"%%opfile '{softclip.path}' kernels/funcs/a.h\n#pragma once")
    assert file_of(softclip, "reference.py").read_text() == "REFERENCE = 1\n"
    assert "MetaTensor* out) {\n  int body;\n}" in file_of(softclip, "infermeta.cc").read_text()
    assert file_of(softclip, "a.h").read_text() == "#pragma once\n"


def test_one_percent_loads_the_file(shell):
    run(shell, "%kernel op")
    assert shell.rl_next_input.startswith("%%kernel op\n#include")


@pytest.mark.parametrize(
    ("line", "words"),
    [("", "required: op"), ("nowhere", "not a folder"), ("op --grad --grad", "no gradient kernel")],
)
def test_a_bad_line_is_explained(shell, line, words):
    with pytest.raises(OpkitError, match=words):
        run(shell, f"%%kernel {line}\nx")


def test_a_gpu_cell_is_checked_by_the_emulator(shell, softclip, capsys):
    source = (EXAMPLES / "softclip/kernels/gpu/softclip_kernel.cu").read_text()
    cell = "%%kernel op --gpu --check\n" + source.replace("y[i] =", "y[i + 1] =")
    run(shell, cell)
    line = cell[: cell.index("y[i + 1]")].count("\n") + 1
    printed = capsys.readouterr().out
    assert "CRASH bounds on emulated" in printed
    assert f"softclip_kernel.cu:{line - 1} (cell [2], line {line})" in printed


def test_running_a_cell_again_does_not_undo_an_edit_made_elsewhere(shell, softclip, capsys):
    file, cells = softclip.path / "reference.py", ["%%reference op\nA = 1", "%%reference op\nA = 2"]
    for cell in cells * 2:
        run(shell, cell)
    assert file.read_text() == "A = 2\n"
    file.write_text("mine")
    for cell in cells:
        run(shell, cell)
    assert file.read_text() == "mine"
    assert capsys.readouterr().out.count("or load it: %reference op") == 2
    run(shell, "%%reference op --force\nA = 1")
    assert file.read_text() == "A = 1\n"
    assert "mine" in [copy.read_text() for copy in softclip.path.glob("replaced/*.py")]
    assert "A = 2\n" in [copy.read_text() for copy in softclip.path.glob("replaced/cells/*")]


BODY = f"""  T* y = dev_ctx.template Alloc<T>(out);
  const T* in = x.data<T>();
  for (int64_t i = 0; i < x.numel(); ++i) {{
    if (i >= 0) {{
      {FORMULA}
    }}
  }}"""


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("    }\n", "", 5),
        ("    }\n", "    }\n    }\n", 8),
        ("++i)", "++i", 4),
        ("  const T*", "  /* const T*", 3),
        ("  const T*", "#ifdef FAST\n  const T*", 3),
        ("    }\n  }", "    }\n  }\n  if (y)", 9),
    ],
)
def test_a_slip_in_a_body_names_its_line_and_is_undone(shell, softclip, capsys, old, new, line):
    kernel = file_of(softclip, "softclip_kernel.cc")
    run(shell, f"%%kernel op --body\n{BODY}")
    sound = kernel.read_text()
    run(shell, f"%%kernel op --body --check\n{BODY.replace(old, new)}")
    printed = capsys.readouterr().out
    assert "FAILED" in printed
    assert f"(cell [3], line {line}): error" in printed
    run(shell, f"%%kernel op --body\n{BODY}")
    assert kernel.read_text() == sound


def test_a_slip_is_told_at_once_and_the_form_can_still_save(shell, softclip, capsys):
    run(shell, "\n%%kernel op --body\nint a;\nf(a;")
    assert "cell [2], line 4: error: the ( on this line is never closed" in capsys.readouterr().err
    softclip.edit(args="(Tensor x, float limit = 1.0, int k = 0)")
    assert "(cell [2], line 4): error" in str(softclip.check(quick=True))


@pytest.mark.parametrize(
    ("magic", "name"), [("kernel", "softclip_kernel.cc"), ("reference", "reference.py")]
)
@pytest.mark.parametrize("was_run", [True, False])
def test_a_rerun_does_not_bring_the_old_signature_back(
    shell, softclip, capsys, magic, name, was_run
):
    run(shell, f"%{magic} op")
    cell = shell.rl_next_input
    if was_run:
        run(shell, cell)
    softclip.edit(name="cap", args="(Tensor x, float limit = 1.0, int steps = 0)")
    run(shell, f"%%kernel op --body\n{BODY}")
    run(shell, cell)
    assert "steps" in file_of(softclip, name.replace("softclip", "cap")).read_text()
    assert "signature has changed" in capsys.readouterr().out


def test_cells_of_two_signatures_can_be_run_again_in_turn(shell, softclip):
    for _ in range(2):
        for names in ("a", "b"):
            softclip.edit(args=f"(Tensor x, float {names} = 1.0)")
            text = f"def numpy_reference(x, {names}):\n    return {names}\n"
            run(shell, f"%%reference op\n{text}")
            assert file_of(softclip, "reference.py").read_text() == text


@pytest.mark.parametrize("flags", ["opfile op kernels/cpu/softclip_kernel.cc", "kernel op --body"])
def test_an_edit_is_kept_even_if_a_cell_once_wrote_the_same(shell, softclip, capsys, flags):
    kernel = file_of(softclip, "softclip_kernel.cc")
    first = BODY if "--body" in flags else kernel.read_text()
    second = first.replace("* limit", "* limit * 1")
    run(shell, f"%%{flags}\n{first}")
    earlier = kernel.read_text()
    run(shell, f"%%{flags}\n{second}")
    kernel.write_text(earlier)
    run(shell, f"%%{flags}\n{second}")
    assert kernel.read_text() == earlier
    assert "edited elsewhere" in capsys.readouterr().out


def test_a_body_cell_neither_minds_nor_hides_an_edit_beside_the_body(shell, softclip):
    kernel = file_of(softclip, "softclip_kernel.cc")
    whole, other = f"%%kernel op\n{kernel.read_text()}", BODY.replace(">= 0", "> -1")
    for cell in (whole, f"%%kernel op --body\n{other}", f"%%kernel op --body\n{BODY}"):
        run(shell, cell)
    kernel.write_text("// mine\n" + kernel.read_text())
    run(shell, f"%%kernel op --body\n{other}")
    run(shell, whole)
    assert kernel.read_text().startswith("// mine\n") and other in kernel.read_text()


def test_the_journal_of_the_first_release_still_guards_an_edit(shell, softclip):
    file = softclip.path / "reference.py"
    digests = [digest("A = 1\n"), digest("reference.py", "A = 1\n")]
    (softclip.path / ".written").write_text("\n".join(digests) + "\n")
    file.write_text("mine")
    run(shell, "%%opfile op notes.txt\nAnother file.")
    run(shell, "%%reference op\nA = 1")
    assert file.read_text() == "mine"


@pytest.mark.parametrize("magic", ["kernel", "infermeta"])
def test_a_missing_brace_in_a_whole_file_is_named_first(shell, softclip, capsys, magic):
    run(shell, f"%{magic} op")
    head, brace, rest = shell.rl_next_input.partition("out) {\n")
    run(shell, f"{head}{brace}  if (true) {{\n{rest}")
    place = f"(cell [3], line {head.count(chr(10)) + 2})"
    first = softclip.check(quick=True).findings[0].detail.splitlines()[0]
    assert first.endswith(f"{place}: error: the {{ on this line is never closed")


def test_forgetting_body_is_told_and_undone_by_adding_it(shell, softclip, capsys):
    kernel = file_of(softclip, "softclip_kernel.cc")
    kernel.write_text("// mine\n" + kernel.read_text())
    run(shell, f"%%kernel op\n{BODY}")
    assert "add --body" in capsys.readouterr().err
    run(shell, f"%%kernel op --body --check\n{BODY}")
    assert "PASSED" in capsys.readouterr().out
    assert kernel.read_text().startswith("// mine\n")


def test_a_cell_that_was_ahead_of_the_form_is_written(shell, softclip):
    kernel = file_of(softclip, "softclip_kernel.cc")
    ahead = kernel.read_text().replace("float limit,", "float limit, int k,")
    for text in (ahead, f"// another\n{ahead}"):
        run(shell, f"%%kernel op\n{text}")
    softclip.edit(args="(Tensor x, float limit = 1.0, int k = 0)")
    run(shell, f"%%kernel op\n{ahead}")
    assert kernel.read_text() == ahead


def test_a_rerun_does_not_bring_a_renamed_file_back(shell, softclip, capsys):
    cell = "%%opfile op kernels/impl/softclip_kernel_impl.h\n#pragma once"
    run(shell, cell)
    softclip.edit(name="cap")
    run(shell, cell)
    assert "now kernels/impl/cap_kernel_impl.h" in capsys.readouterr().out
    assert not list(softclip.path.rglob("softclip_kernel_impl.h"))


def test_a_cell_that_the_first_release_ran_gives_way_to_a_rename(shell, softclip):
    name = "kernels/cpu/softclip_kernel.cc"
    text = (softclip.path / name).read_text()
    (softclip.path / ".written").write_text(f"{digest(text)}\n{digest(name, text)}\n")
    softclip.edit(name="cap")
    run(shell, f"%%kernel op\n{text}")
    assert "CapKernel" in file_of(softclip, "cap_kernel.cc").read_text()


def test_a_macro_that_opens_a_block_is_no_slip(shell, softclip, capsys):
    text = file_of(softclip, "softclip_kernel.cc").read_text()
    text = "#define ALWAYS if (true) {\n" + text.replace(FORMULA, f"ALWAYS {FORMULA} }}")
    run(shell, f"%%kernel op\n{text}")
    assert capsys.readouterr().err == ""
    softclip.edit(args="(Tensor x, float limit = 1.0, int k = 0)")
    assert "int k" in file_of(softclip, "softclip_kernel.cc").read_text()
