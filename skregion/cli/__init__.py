"""The ``skregion`` command."""

import importlib
from collections.abc import Sequence

from ._arguments import parse
from ._messages import complain, quiet_readers
from ._stopping import Stopped, signals_as_exceptions

__all__ = ["main"]


def main(arguments: Sequence[str] | None = None) -> int:
    """Run the ``skregion`` command.

    Parameters
    ----------
    arguments : list of str, optional
        The words after ``skregion``. By default, those of this process.

    Returns
    -------
    int
        The exit status: 0 for success, 1 if anything failed, 130 after Ctrl-C, 143 after SIGTERM. Wrong usage
        exits with 2.

    Examples
    --------
    >>> main(["segment", "missing.png", "-o", "labels.tif"])
    1
    """
    options = parse(arguments)
    try:
        with quiet_readers(), signals_as_exceptions():
            # Imported late, so that --help answers at once.
            return importlib.import_module(f"._{options.command}", __name__).run(options)
    except KeyboardInterrupt:
        return 130
    except Stopped as stopped:
        return stopped.status
    except Exception as error:
        if options.traceback:
            raise
        complain(error)
        return 1
