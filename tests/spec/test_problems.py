"""What is wrong with op.yaml stays a message on its way to the reader."""

import gettext
import pickle

import pytest

from folders import EXAMPLES
from opkit import OpkitError
from opkit.base import messages
from opkit.base.messages import message_of, translate
from opkit.spec.document import parse_spec
from opkit.spec.grammar import parse_arg
from opkit.spec.problems import Invalid, Problem, SpecError

pytestmark = pytest.mark.unit

TEXT = (EXAMPLES / "softclip" / "op.yaml").read_text()


class Bracketing(gettext.NullTranslations):
    def gettext(self, message):
        return f"<{message}>"


@pytest.fixture
def bracketing(monkeypatch):
    """Put each template that is translated between angle brackets."""
    monkeypatch.setattr(messages, "catalogue", Bracketing)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("dtypes:", "dtype:", "<<unknown key>.> <Did you mean dtypes?>"),
        ("format: 1", "", "<this key is missing. Add it>"),
        ("[float32, float64]", "float32", "<should be a list, such as [a, b], not 'float32'>"),
        ("limit = 1.0", "limit = 1.0, flaot a", "<a has the unknown type flaot>"),
        ("limit = 1.0", 'limit = "a"', "<the default of float limit: <'a' is not a number>>"),
        ("Tensor out_grad", "Tensor dout", "<softclip gives no dout>"),
        ("[0.3, 1.0, 6.0]", "[[1]]", "<<[1] is not a number>, as float limit = 1.0 must be>"),
        ("format: 1", "format:1", "<there is no space after the colon. Add one>"),
    ],
)
def test_an_error_is_translated_after_pydantic_and_pickling(bracketing, old, new, words):
    with pytest.raises(OpkitError) as raised:
        parse_spec(TEXT.replace(old, new))
    error = pickle.loads(pickle.dumps(raised.value))
    assert words in str(error)
    assert "<" not in message_of(error)


def test_pickling_keeps_the_key_and_the_name_at_fault():
    invalid = pickle.loads(pickle.dumps(Invalid("args", 0, message="is wrong", about="x")))
    error = pickle.loads(pickle.dumps(SpecError([invalid.problem], ["a.yaml:3"])))
    assert error.problems == (Problem(("args", 0), "is wrong", "x"),)
    assert str(error) == "a.yaml:3: args[0]: is wrong."


def test_a_parsers_error_has_its_suggestion(bracketing):
    with pytest.raises(ValueError, match=r"^a has the unknown type flaot\. Did you") as raised:
        parse_arg("flaot a")
    assert translate(message_of(raised.value)).endswith("<Did you mean float?>")
