"""The compound route: PyMC's BinaryGibbsMetropolis on the indicators, and NUTS on the rest."""

from bvs_pymc.compound.compile_folder import provide_compile_folder

provide_compile_folder()  # This must come before any module here imports PyMC.
