"""The program that `notebooks.py` starts."""

import sys
from pathlib import Path

from zoo.training.notebooks import run_saved_call

if __name__ == "__main__":
    run_saved_call(Path(sys.argv[1]))
