from . import demo, doctor, metrics, passes, routines, run, starting, status, waiting, workers
