"""``python -m raysum`` is the command ``raysum``."""

from ._command import script

if __name__ == "__main__":
    script()
