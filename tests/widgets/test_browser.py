"""Real JupyterLab in Chromium. Set OPKIT_SCREENSHOTS to a folder to keep what it looked like."""

import json
import os
import re
import shutil
from pathlib import Path

import nbformat
import papermill
import pytest
from playwright.sync_api import expect, sync_playwright

from lab_server import running_lab

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
expect.set_options(timeout=300_000)

REFERENCE = "%%reference scaled\ndef numpy_reference(x, factor):\n    return x * factor"
KERNEL = """%%kernel scaled --body --check
T* y = dev_ctx.template Alloc<T>(out);
const T* x_data = x.data<T>();
const int64_t columns = x.dims()[x.dims().size() - 1];
for (int64_t i = 0; i < x.numel(); ++i) {
  y[i] = x_data[i] * factor;
}"""
BROKEN = KERNEL.replace("* factor", "* (i % columns < 3 ? factor : 1)")


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    directory = tmp_path_factory.mktemp("browser")
    settings = directory / "CONFIG/lab/user-settings/@jupyterlab/apputils-extension"
    settings.mkdir(parents=True)
    (settings / "notification.jupyterlab-settings").write_text('{"fetchNews": "false"}')
    with (
        running_lab(directory, "--LabApp.expose_app_in_browser=True") as server,
        sync_playwright() as playwright,
    ):
        flags = ["--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        yield server, browser, directory / "opkit-lab"


class Notebook:
    def __init__(self, lab, name, *cells, headless=False):
        server, browser, self.folder = lab
        notebook = nbformat.v4.new_notebook(cells=list(map(nbformat.v4.new_code_cell, cells)))
        notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
        nbformat.write(notebook, file := self.folder / f"{name}.ipynb")
        if headless:
            papermill.execute_notebook(file, file, cwd=self.folder)
        self.page = browser.new_page(viewport={"width": 1180, "height": 1500})
        self.page.set_default_timeout(120_000)
        address = f"lab/workspaces/{name}/tree/{name}.ipynb?token={server.token}"
        self.page.goto(server.url + address)
        self.wait_until_idle()
        self.command("application:toggle-left-area")

    def command(self, name, arguments=None):
        self.page.evaluate(
            "([n, a]) => { jupyterapp.commands.execute(n, a) }", [name, arguments or {}]
        )

    def wait_until_idle(self):
        kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        self.page.wait_for_function(f"{kernel}?.status === 'idle'")
        expect(self.page.locator("#jupyterlab-splash")).to_have_count(0)

    def cell(self, index):
        return self.page.locator(".jp-Notebook .jp-Cell").nth(index)

    def run(self, index, text=None):
        editor = self.cell(index).locator(".cm-content")
        editor.click()
        if text:
            self.page.keyboard.press("Control+a")
            self.page.keyboard.insert_text(text)
        self.page.keyboard.press("Control+Enter")
        return self.cell(index).locator(".jp-OutputArea")

    def keep(self, name, part):
        if folder := os.environ.get("OPKIT_SCREENSHOTS"):
            part.screenshot(path=Path(folder, f"{name}.png"))


def test_an_op_is_made_broken_mended_and_found_again(lab):
    start = "%load_ext opkit_widgets\nfrom opkit_widgets import OpForm\nOpForm('scaled')"
    notebook = Notebook(lab, "story", start, REFERENCE, KERNEL)
    page, form = notebook.page, notebook.run(0)
    form.get_by_role("button", name="Add attribute").click()
    form.get_by_placeholder("0.5, 2").fill("two")
    expect(form.get_by_role("alert")).to_contain_text("is not a number")
    expect(form.get_by_role("button", name="Save")).to_be_disabled()
    form.get_by_placeholder("0.5, 2").fill("2, -0.5")
    form.get_by_placeholder("name").nth(2).fill("factor")
    form.get_by_placeholder("e.g. *batch n").fill("*batch n")
    form.get_by_label("has a gradient").uncheck()
    expect(form).not_to_contain_text("ScaledGradKernel")
    form.get_by_role("button", name="Save").click()
    expect(form).to_contain_text("reference.py, kernels/cpu/scaled_kernel.cc")
    notebook.keep("form", notebook.cell(0))
    form.get_by_role("combobox").first.select_option(label="中文")
    expect(form.get_by_role("button", name="添加属性")).to_be_visible()
    notebook.keep("form-zh", notebook.cell(0))

    expect(notebook.run(1)).to_contain_text("已写入 reference.py")
    form.get_by_role("combobox").first.select_option(label="English")
    expect(form.get_by_role("button", name="Add attribute")).to_be_visible()

    report = notebook.run(2)
    expect(report).to_contain_text("scaled: PASSED")
    plain = notebook.cell(2).locator(".cm-line").first.evaluate("e => getComputedStyle(e).color")
    keyword = notebook.cell(2).locator(".cm-line span", has_text=re.compile("^const$")).first
    expect(keyword, "a keyword of C++, and not of Python").not_to_have_css("color", plain)

    expect(notebook.run(2, BROKEN)).to_contain_text("scaled: FAILED")
    failure = report.locator(".opkit-failure")
    expect(failure).to_contain_text("Smallest input")
    expect(failure).to_contain_text("(cell [4], line 6)")
    expect(failure.locator(".opkit-picture")).to_be_visible()
    notebook.keep("failure", notebook.cell(2))
    notebook.command("apputils:change-theme", {"theme": "JupyterLab Dark"})
    expect(page.locator("body")).to_have_attribute("data-jp-theme-light", "false")
    expect(page.locator("#jupyterlab-splash")).to_have_count(0)
    notebook.keep("failure-dark", notebook.cell(2))
    notebook.keep("form-dark", notebook.cell(0))
    failure.get_by_text(re.compile(r"\d+ FAIL")).click()
    expect(failure.locator(".opkit-picture")).to_be_hidden()

    expect(notebook.run(2, KERNEL.replace("* factor", "* factor + 0"))).to_contain_text("PASSED")
    notebook.wait_until_idle()
    page.evaluate("() => jupyterapp.commands.execute('docmanager:save')")
    page.reload()
    expect(notebook.cell(2)).to_contain_text("* factor + 0")
    expect(notebook.cell(2)).to_contain_text("scaled: PASSED")
    expect(form.get_by_placeholder("0.5, 2")).to_have_value("2, -0.5")
    assert "factor + 0" in (notebook.folder / "scaled/kernels/cpu/scaled_kernel.cc").read_text()


@pytest.mark.long
def test_a_long_check_shows_progress_and_can_be_stopped(lab):
    cells = [
        "%load_ext opkit_widgets\nimport opkit\nop = opkit.Op('ops/softclip')",
        "%%kernel op --body\nfor (volatile bool on = true; on;) {}",
        "op.check(quick=True, timeout=1000)",
        "opkit.Op('ops/trace').check(quick=True)",
    ]
    notebook = Notebook(lab, "stopped", *cells)
    notebook.run(0)
    expect(notebook.run(1)).to_contain_text("Wrote")
    output = notebook.run(2)
    expect(output.locator(".opkit-progress")).to_contain_text("softclip: running the cases")
    notebook.keep("progress", notebook.cell(2))
    notebook.page.get_by_title(re.compile("^Interrupt the kernel")).first.click()
    expect(output).to_contain_text("softclip was stopped at: running the cases")
    expect(output.locator(".opkit-progress")).to_have_count(0)
    notebook.keep("stopped", notebook.cell(2))
    expect(notebook.run(3)).to_contain_text("trace: PASSED")


@pytest.mark.long
def test_a_headless_run_shows_its_views_though_it_is_not_trusted(lab):
    cells = [
        "%load_ext opkit_widgets\nimport opkit, opkit_widgets\n"
        "scaled = opkit.Op.new('saved', args='(Tensor x, float factor = 2.0)', backward=False,\n"
        "    cases={'x': {'shape': 'm n'}})\nopkit_widgets.OpForm(scaled)",
        REFERENCE,
        BROKEN,
        "opkit.Op('ops/trace').benchmark(sizes=[100, 10_000, 1_000_000])",
    ]
    notebook = Notebook(lab, "saved", *cells, headless=True)
    notebook.keep("saved", notebook.page)
    expect(notebook.cell(0).locator(".jp-OutputArea")).to_contain_text("run this cell again")
    expect(notebook.cell(0).locator(".jp-OutputArea")).to_contain_text("factor")
    blocks = notebook.cell(2).locator(".opkit-picture span")
    assert len(set(blocks.evaluate_all("all => all.map(e => e.style.backgroundColor)"))) > 1
    assert blocks.first.bounding_box()["width"] > 5
    notebook.cell(3).scroll_into_view_if_needed()
    assert notebook.cell(3).locator("img").evaluate("e => e.naturalWidth") > 0
    notebook.keep("benchmark", notebook.cell(3))


START = "%load_ext opkit_widgets\nfrom opkit_widgets import OpForm\nOpForm('{}')"


@pytest.mark.long
def test_each_field_stays_under_its_heading_on_a_narrow_page(lab):
    notebook = Notebook(lab, "narrow", START.format("ops/minmax"))
    form = notebook.run(0)
    form.get_by_role("button", name="Add attribute").click()
    pairs = {
        "torch's name": "e.g. input",
        "or every axis of": "an input",
        "valid range": "e.g. 0, 1",
    }
    for width in (1600, 1100, 760):
        notebook.page.set_viewport_size({"width": width, "height": 1500})
        # JupyterLab lays its panels out again only some time after the window has changed.
        notebook.page.wait_for_function(
            "width => document.querySelector('#jp-main-dock-panel').getBoundingClientRect().right"
            " <= width",
            arg=width,
        )
        for heading, placeholder in pairs.items():
            above = form.get_by_text(heading, exact=True).first.bounding_box()
            field = form.get_by_placeholder(placeholder).first.bounding_box()
            assert abs(field["x"] - above["x"]) < 4, (width, heading)
            assert 0 <= field["y"] - (above["y"] + above["height"]) < 12, (width, heading)
            assert field["x"] + field["width"] < width
        notebook.keep(f"form-{width}", notebook.cell(0))


@pytest.mark.long
def test_a_form_whose_kernel_is_gone_shows_what_was_saved(lab):
    notebook = Notebook(lab, "gone", START.format("gone"))
    page, form = notebook.page, notebook.run(0)
    form.get_by_role("button", name="Add attribute").click()
    expect(form).to_contain_text("float alpha")
    form.get_by_role("button", name="Save").click()
    expect(form).to_contain_text("kernels/cpu/gone_kernel.cc")
    notebook.wait_until_idle()
    page.evaluate("() => jupyterapp.commands.execute('docmanager:save')")
    saved = json.loads((notebook.folder / "gone.ipynb").read_text())

    def expect_a_summary():
        expect(form).to_contain_text("run this cell again")
        expect(form).to_contain_text("(Tensor x, float alpha = 1.0)")
        expect(form.locator(".jupyter-widgets")).to_have_count(0)

    page.evaluate("() => jupyterapp.shell.currentWidget.sessionContext.restartKernel()")
    expect_a_summary()
    notebook.keep("form-gone", notebook.cell(0))

    # Another day, the notebook is opened with a form that no kernel knows.
    (notebook.folder / "reopened.ipynb").write_text(json.dumps(saved))
    notebook.command("application:close")
    page.goto(f"{lab[0].url}lab/workspaces/reopened/tree/reopened.ipynb?token={lab[0].token}")
    expect_a_summary()
    expect(notebook.run(0).get_by_role("button", name="Save")).to_be_visible()


@pytest.mark.long
def test_a_backup_opens_from_its_link(lab):
    new = "import opkit\n%load_ext opkit_widgets\nop = opkit.Op.new('kept', args='(Tensor x)')"
    edit = "(op.path / 'reference.py').write_text('# From my editor.')"
    notebook = Notebook(lab, "backup", f"{new}\n{edit}", "%%reference op\nA = 1")
    notebook.run(0)
    notebook.run(1).get_by_role("link", name="replaced/reference").click()
    expect(notebook.page.locator(".jp-FileEditor")).to_contain_text("# From my editor.")
