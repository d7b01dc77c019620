"""``python -m skregion`` is the ``skregion`` command."""

from .cli import main

if __name__ == "__main__":
    raise SystemExit(main())
