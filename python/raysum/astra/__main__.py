"""``python -m raysum.astra SCRIPT [ARGUMENT...]`` runs a script whose ``import astra`` gets Raysum."""

import runpy
import sys
from pathlib import Path

from ._install import install

if __name__ == "__main__":
    if len(sys.argv) < 2 or not Path(sys.argv[1]).exists():
        sys.exit("".join(f"{name} does not exist.\n" for name in sys.argv[1:2]) + str(__doc__).replace("``", ""))
    del sys.argv[0]
    sys.path.insert(0, str(Path(sys.argv[0]).resolve().parent))
    install()
    runpy.run_path(sys.argv[0], run_name="__main__")
