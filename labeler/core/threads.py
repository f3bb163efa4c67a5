"""A limit of one BLAS thread, since multithreading slows down operations on small matrices."""

from contextlib import AbstractContextManager
from functools import cache

from threadpoolctl import ThreadpoolController


def limit_blas_threads() -> AbstractContextManager[object]:
    """Limit BLAS to one thread, and return a context manager that restores the previous limit."""
    limiter: AbstractContextManager[object] = _get_controller().limit(limits=1, user_api="blas")
    return limiter


@cache
def _get_controller() -> ThreadpoolController:
    """Return the shared controller. It is cached because finding the libraries takes milliseconds."""
    return ThreadpoolController()
