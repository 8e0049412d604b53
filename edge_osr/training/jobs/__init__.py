"""The offline half of each job. A file here, named after the job, defines the `Fit` for its reader."""

from importlib import import_module

from edge_osr.training.jobs.fit import Fit


def fit_of(job: str) -> Fit:
    """Only that job's libraries are loaded, since a small device has no memory for the others'."""
    if not any(fit.reader.job == job for fit in Fit.__subclasses__()):
        import_module(f"{__name__}.{job}")
    return next(fit for fit in Fit.__subclasses__() if fit.reader.job == job)()
