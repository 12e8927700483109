"""Putting click's own errors into the reader's language. click looks them up through gettext."""

import gettext
import os

from opkit.base.messages import CATALOGUES, DOMAIN, language, plural, template

CLICK_TEMPLATES = (
    template("Usage:"),
    template("Try '{command} {option}' for help."),
    template("Error: {message}"),
    template("Missing argument"),
    template("Missing option"),
    template("No such command {name!r}."),
    template("No such option {name!r}."),
    template("Option {name!r} does not take a value."),
    template("Invalid value for {param_hint}: {message}"),
    template("{value!r} is not a valid {number_type}."),
    plural(
        "Option {name!r} requires an argument.",
        "Option {name!r} requires {nargs} arguments.",
        1,
        name="",
        nargs=1,
    ),
    plural(
        "Got unexpected extra argument ({args})",
        "Got unexpected extra arguments ({args})",
        1,
        args="",
    ),
    plural(
        "{value!r} is not {choice}.",
        "{value!r} is not one of {choices}.",
        1,
        value="",
        choice="",
        choices="",
    ),
    plural(
        "Did you mean {possibility}?",
        "(Did you mean one of: {possibilities}?)",
        1,
        possibility="",
        possibilities="",
    ),
)
"""Those that our commands can meet, as click spells them. This keeps them in the catalogue."""


def translate_usage_errors() -> None:
    """gettext takes the language from the environment, where it knows nothing of OPKIT_LANGUAGE."""
    if (CATALOGUES / language()).is_dir():
        os.environ["LANGUAGE"] = language()
        gettext.bindtextdomain(DOMAIN, CATALOGUES)
        gettext.textdomain(DOMAIN)
