"""opkit in Jupyter. `%load_ext opkit_widgets` adds the cell magics."""

from opkit_widgets.form import OpForm
from opkit_widgets.magics import load_ipython_extension

__all__ = ["OpForm", "load_ipython_extension"]
