import pytest

import opkit


def test_a_sunk_api_accepts_every_spelling():
    assert opkit.spellings("log2").accepted == ("input=", "out=", "Tensor.log2")


def test_a_python_api_refuses_some():
    found = opkit.spellings("paddle.kron")
    assert {row.text for row in found.rows if row.status == "refused"} >= {"input=", "other="}
    assert "Tensor.kron" in found.accepted
    assert "&#39;input&#39;" in found._repr_html_()


def test_an_unknown_api_is_refused():
    with pytest.raises(opkit.OpkitError, match="no function"):
        opkit.spellings("absent")
