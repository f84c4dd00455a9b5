from . import (
    connections,
    demo,
    doctor,
    first_run,
    metrics,
    passes,
    routines,
    run,
    starting,
    status,
    waiting,
    workers,
)
