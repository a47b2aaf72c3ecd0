"""The compound route: PyMC's BinaryGibbsMetropolis on the indicators, and NUTS on the rest.

`spike_slab` declares coefficients in a plain PyMC model, `coordinates` copies that model into
coordinates that suit both steps, and `sampling` runs them.
"""

from bvs_pymc.engines.compound.compile_folder import provide_compile_folder

MOST_COLUMNS = 500

provide_compile_folder()  # This must come before any module here imports PyMC.
