"""``python -m bvs_pymc.cli`` is ``bvs``."""

from bvs_pymc.cli import main

if __name__ == "__main__":
    main()
