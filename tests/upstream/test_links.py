"""What a view tells the user to read or fill in opens from a link, in real JupyterLab."""

import re
import shutil
import subprocess

import nbformat
import pytest
from playwright.sync_api import expect, sync_playwright

from lab_server import running_lab
from opkit.report.links import href_of, linked
from opkit.upstream.rebuild.changes import Level
from opkit.upstream.rebuild.result import Rebuild
from opkit_notebooks import practice
from whole_checkout import commit, composed

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
needs_browser = pytest.mark.skipif(not CHROMIUM, reason="needs chromium on PATH")
PATIENCE = {"timeout": 300_000}


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """This process is made to run a notebook in the folder."""
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "lab/a.ipynb"))
    (tmp_path / "lab").mkdir()
    return tmp_path / "lab"


def test_only_what_jupyterlab_serves_has_an_href(folder):
    assert href_of(folder / "a b/#1.txt") == "a%20b/%231.txt"
    assert href_of(folder / ".hidden/a.txt") is None
    assert href_of(folder.parent / "outside.txt") is None


def test_a_file_in_the_place_of_a_link_is_kept(folder):
    link = linked(file := folder / ".hidden/a.txt")
    link.unlink()
    link.write_text("Mine.")
    assert (linked(file), link.read_text()) == (file, "Mine.")


def test_the_log_of_a_rebuild_is_linked(folder, tmp_path):
    log = tmp_path / ".opkit/rebuild.log"
    log.parent.mkdir()
    log.write_text("Built.")
    (href,) = re.findall(r'href="(.*?)"', Rebuild(Level.NINJA, (), (), (), log)._repr_html_())
    assert "/." not in href and (folder / href).read_text() == "Built."


@pytest.fixture
def page():
    with sync_playwright() as playwright:
        flags = ["--disable-background-networking"]
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=flags)
        page = browser.new_page(viewport={"width": 1180, "height": 1500})
        page.set_default_timeout(PATIENCE["timeout"])
        yield page


def current_tab(page):
    return page.locator("#jp-main-dock-panel .lm-TabBar-tab.lm-mod-current")


@pytest.mark.long
@needs_browser
def test_from_the_start_page_to_an_rfc_that_is_outside_the_servers_root(page, tmp_path):
    root = practice.checkout(tmp_path / "我的 Paddle")
    commit(root)
    op = composed(tmp_path / "twice", "def twice(x):\n    return x + x\n")
    cell = f"import opkit\nopkit.Op({str(op.path)!r}).export({str(root)!r}, verify=False)"
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_code_cell(cell)])
    notebook.metadata.kernelspec = {"name": "python3", "display_name": "Python 3"}
    (tmp_path / "opkit-lab/mine").mkdir(parents=True)
    nbformat.write(notebook, tmp_path / "opkit-lab/mine/export.ipynb")
    with running_lab(tmp_path, "--LabApp.expose_app_in_browser=True") as lab:
        page.goto(f"{lab.url}?token={lab.token}")
        page.get_by_role("link", name="6. Sink an API").click()
        expect(current_tab(page)).to_have_text("06_sink.ipynb", **PATIENCE)

        page.goto(f"{lab.url}lab/workspaces/mine/tree/mine/export.ipynb")
        kernel = "window.jupyterapp?.shell.currentWidget?.sessionContext?.session?.kernel"
        page.wait_for_function(f"{kernel}?.status === 'idle'")
        page.locator(".jp-Cell .cm-content").click()
        page.keyboard.press("Control+Enter")
        page.get_by_role("link", name="api_design_for_twice.md").click()
        editor = page.locator(".jp-FileEditor .cm-content")
        expect(editor).to_contain_text("paddle.twice", **PATIENCE)
        editor.click()
        page.keyboard.press("Control+a")
        page.keyboard.insert_text("My words.")
        with page.expect_response(
            lambda response: response.request.method == "PUT" and "api_design" in response.url
        ):
            page.keyboard.press("Control+s")
    (rfc,) = root.glob(".opkit/twice/*api_design*")
    assert rfc.read_text() == "My words."
    status = subprocess.check_output(["git", "status", "--porcelain"], cwd=root, text=True)
    assert [line for line in status.splitlines() if line.startswith("??")] == [
        "?? test/legacy_test/test_twice_op.py"
    ]
