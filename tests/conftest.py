import os
from pathlib import Path

import pytest

import pipelines  # noqa: F401  (turns telemetry off before any test imports a library)


@pytest.fixture(scope="session", autouse=True)
def private_state(tmp_path_factory):
    """Keep the tests out of the user's cache, tracking server and cluster."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("ORCHARD_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.delenv("MLFLOW_TRACKING_URI", raising=False)
        patch.delenv("RAY_ADDRESS", raising=False)
        yield


@pytest.fixture(scope="session")
def real_data():
    if not os.environ.get("ORCHARD_DATA"):
        pytest.skip("ORCHARD_DATA does not name the folder of real photos")
    return Path(os.environ["ORCHARD_DATA"]).resolve()


@pytest.fixture(scope="session")
def cluster():
    """A private Ray on loopback, which pipelines run in this process also use."""
    from pipelines.run.cluster import connect
    from pipelines.run.settings import ClusterSettings

    with connect(ClusterSettings(workers=2)) as running:
        yield running
