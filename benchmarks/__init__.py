"""Scripts that measure Orchard's targets. Each runs as `python -m benchmarks.NAME`."""

import pipelines  # noqa: F401  (turns telemetry off before any library is imported)
