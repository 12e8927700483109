"""opkit in Jupyter. `%load_ext opkit_widgets` adds the cell magics."""

from opkit_widgets.compat_form import CompatForm
from opkit_widgets.form import OpForm
from opkit_widgets.magics import load_ipython_extension

__all__ = ["CompatForm", "OpForm", "load_ipython_extension"]
