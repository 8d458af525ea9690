"""What the supervisor's process and each child's do first: import the app and set up logging."""

import importlib
import inspect
import logging

from .._tasks.app import App
from .._tasks.job import JobLogFilter


class CannotLoad(Exception):
    """The command line does not name an app that can work."""


def load_app(target: str) -> App:
    """`target` is MODULE:NAME, of an app or of a function that gives one. NAME defaults to app."""
    module_name, _, name = target.partition(":")
    if module_name.endswith(".py") or not all(map(str.isidentifier, module_name.split("."))):
        raise CannotLoad(f"{target!r} is not MODULE:APP; for app in shop/jobs.py, shop.jobs:app")
    try:
        found: object = importlib.import_module(module_name)
    except ModuleNotFoundError as error:
        if not f"{module_name}.".startswith(f"{error.name}."):
            raise
        raise CannotLoad(f"there is no module {module_name} here or on PYTHONPATH") from None
    for part in (name or "app").split("."):
        if not hasattr(found, part):
            raise CannotLoad(f"module {module_name} has no {name or 'app'!r}")
        found = getattr(found, part)
    app = found() if inspect.isfunction(found) else found
    if not isinstance(app, App):
        raise CannotLoad(f"{target} is a {type(app).__name__}, not a leaseq.App")
    return app


def configure_logging(level: str) -> None:
    """Logs to standard error, unless the app has given the root logger a handler of its own."""
    handler = logging.StreamHandler()
    handler.addFilter(JobLogFilter())
    layout = "%(asctime)s %(levelname)s %(name)s pid=%(process)d job=%(job_id)s %(message)s"
    logging.basicConfig(level=level.upper(), format=layout, handlers=[handler])
