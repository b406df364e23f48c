"""Assert the quality of training labels in Great Expectations.

Importing this package registers its expectations, whether Great Expectations is imported before or
after it, without loading Great Expectations itself.
"""

from importlib import import_module

import lazy_loader
import wrapt

# The names in __init__.pyi are loaded on first use, so that the command line starts at once.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

wrapt.register_post_import_hook(
    lambda _: import_module(f"{__name__}.expectations"), "great_expectations"
)
