import numpy as np
import paddle
import pytest

from folders import failed_checks
from opkit import OpkitError
from opkit_widgets import OpForm

X = np.linspace(-2, 2, 6, dtype="float32").reshape(2, 3)


@pytest.fixture
def spelled(softclip):
    softclip.edit(aliases={"x": ["input"], "limit": "bound, cap"}, out=True)
    return softclip


def test_a_loaded_op_takes_aliases_and_out(spelled):
    function, x = spelled.load(), paddle.to_tensor(X, stop_gradient=False)
    out = paddle.zeros([1])
    assert function(input=x, cap=2.0, out=out) is out
    np.testing.assert_allclose(out.numpy(), 2 * np.tanh(X / 2), rtol=1e-6)
    out.sum().backward()
    np.testing.assert_allclose(x.grad.numpy(), 1 - np.tanh(X / 2) ** 2, rtol=1e-5)
    with pytest.raises(TypeError, match="input is x, which is given already"):
        function(x=x, input=x)


def test_they_are_checked(spelled):
    case = {"x": X, "limit": 2.0}
    report = spelled.check(targets=["paddle"], cases=[case])
    assert {"aliases", "out"} <= {r.check for r in report.results if r.status == "pass"}
    (spelled.path / "api.py").write_text(
        "from paddle import _C_ops\n"
        "def softclip(x=None, limit=1.0, *, input=None, bound=None, cap=None, out=None):\n"
        "    return _C_ops.softclip(input if x is None else x, bound or limit)\n"
    )
    assert failed_checks(spelled.check(targets=["paddle"], cases=[case])) == {"aliases", "out"}


def test_the_form_edits_them_and_keeps_the_rest_of_the_key(spelled):
    file = spelled.path / "op.yaml"
    file.write_text(file.read_text() + "  module: stat\n")
    form = OpForm(spelled.path)
    assert form._attributes.rows[0].aliases.value == "bound, cap"
    form._attributes.rows[0].aliases.value, form._out.value = "", False
    form.save()
    assert file.read_text().endswith("  aliases:\n    x: [input]\n  module: stat\n")


def test_an_alias_must_be_free(softclip):
    with pytest.raises(OpkitError, match=r"api\.aliases\.x: the name limit is taken"):
        softclip.edit(aliases={"x": ["limit"]})
