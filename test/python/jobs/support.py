import os
import re


def raises(kind, pattern, function, *arguments, **options):
    try:
        function(*arguments, **options)
    except kind as error:
        assert re.search(pattern, str(error)), error
    else:
        raise AssertionError(f"{function} did not raise {kind}")


def is_first(event):
    """True once in a job, so that a replacement does not repeat a death."""
    try:
        os.mkdir(f"event-{event}")
    except FileExistsError:
        return False
    return True
