"""The compound route: PyMC's BinaryGibbsMetropolis on the indicators, and NUTS on the rest."""
