"""Settings that every test shares."""

import gc
import os
import sys
import sysconfig

from hypothesis import HealthCheck, settings

# nbgrader starts programs by name, and the README's command activates no environment.
os.environ["PATH"] = sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"]
os.environ["MPLBACKEND"] = "Agg"
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
# nbformat imports this through jsonschema if it is there. It takes seconds to build a parser of
# web addresses, which no notebook's schema uses.
sys.modules.setdefault("rfc3987_syntax", None)

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=30,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


def pytest_collection():
    """The modules and the tests last for the whole run, so look for no garbage among them."""
    gc.disable()


def pytest_collection_finish():
    gc.freeze()
    gc.enable()
