"""A seeded run of pushes, promotions, boots and collections under faults.

    make faults ARGS="--seed 1"    # --only "kill MinIO" injects one fault alone

The client, the registry, PostgreSQL and MinIO are real, with a tap on each link between them. A
round starts one operation, and its fault strikes at a random message: a kill, a cut or stalled
connection, a damaged file, or a full disk, which is `RLIMIT_FSIZE`. A robot boots during the
outage. A fault that misses is injected again, and the run fails if some kind never lands.

Each edition of the program gives another answer, which NumPy works out beforehand. The run stops at
the first of these promises that breaks, and keeps its logs:

- Every acknowledged push loads, and `fsck` and a repeated push repair damage.
- No half-made artifact is visible, and no release or acknowledged promotion is lost.
- No robot runs a wrong program, and each that has source boots during the outage.
- No client hangs or raises anything but a `jaxdepot.Error`, and the registry never answers 500.

A seed fixes the order of faults but not the timing. Processes die and the machine does not, so the
loss of unsynced writes is not tried. To save process starts, a push runs its check in the building
process, and reports go by a thread. Abandoned pushes are aged in the database.
"""
