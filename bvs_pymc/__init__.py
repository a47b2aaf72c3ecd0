"""Bayesian variable selection on PyMC.

The public names are listed in ``__init__.pyi``. Each loads on first use, so PyMC and ArviZ are
imported only by the work that needs them.
"""

import lazy_loader

__version__ = "0.1.0"

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
