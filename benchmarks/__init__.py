"""Us beside the peers, on one thread. Run `python -m benchmarks`; docs/performance.md has the method."""

import os

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"
