import numpy as np
import pytest

from sim2real_bridges.recordings.inputs import named_pictures


@pytest.fixture
def read(capfd):
    """The names of a source's pictures, the number that each one shows, and any one warning."""

    def run(source):
        names, pictures = zip(*named_pictures(source), strict=True)
        warnings = capfd.readouterr().err.splitlines()
        assert len(warnings) <= 1
        shown = [round(np.median(picture[..., 0]) / 8) for picture in pictures]
        return list(names), shown, "".join(warnings)

    return run
