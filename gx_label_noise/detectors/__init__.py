"""Label-noise detectors over a numeric matrix. Nothing here loads Great Expectations."""

import lazy_loader

# The names in __init__.pyi are loaded on first use, so that a command pays only for its own detector.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
