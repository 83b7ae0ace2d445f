"""A thread that makes, uses and frees everything on the GPU.

PyCUDA's context stack belongs to a thread, objects freed from another thread leak, and a context still pushed when
its thread ends aborts the process. Python delivers signals to the main thread only, so none lands inside this one.
"""

import atexit
import logging
import queue
import threading
import traceback
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack
from typing import Any, Generic, TypeVar

from edgecaps.core.errors import BackendError

Resource = TypeVar("Resource")
Result = TypeVar("Result")


log = logging.getLogger(__name__)


class StuckContextError(Exception):
    """The context could not be popped, as may happen after a device fault."""


class GpuThread(Generic[Resource]):
    """`create` runs on the thread and registers its clean-up on the stack, which unwinds there too."""

    def __init__(self, create: Callable[[ExitStack], Resource]) -> None:
        self._jobs: queue.SimpleQueue[tuple[Callable[[Resource], Any], Future[Any]] | None] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._open = True
        self._released = threading.Event()
        ready: Future[None] = Future()
        # A daemon, since Python joins other threads before it runs the exit handler that ends this one.
        self._thread = threading.Thread(target=self._serve, args=(create, ready), name="gpu", daemon=True)
        atexit.register(self.close)
        self._thread.start()
        try:
            ready.result()
        except BaseException:
            self.close()
            raise

    def call(self, job: Callable[[Resource], Result]) -> Result:
        done: Future[Result] = Future()
        with self._lock:
            if not self._open:
                raise BackendError("The GPU has been released. Load the model again.")
            self._jobs.put((job, done))
        return done.result()

    def close(self) -> None:
        with self._lock:
            self._open = False
            self._jobs.put(None)
        self._released.wait()
        atexit.unregister(self.close)

    def _serve(self, create: Callable[[ExitStack], Resource], ready: Future[None]) -> None:
        try:
            self._work(create, ready)
        except StuckContextError as error:
            log.warning("While releasing the GPU: %s", error)
            self._released.set()
            threading.Event().wait()  # for good, since the end of this thread would abort the process
        finally:
            self._released.set()

    def _work(self, create: Callable[[ExitStack], Resource], ready: Future[None]) -> None:
        with ExitStack() as stack:
            try:
                resource = create(stack)
            except Exception as error:
                ready.set_exception(_without_locals(error))
                return
            ready.set_result(None)
            while item := self._jobs.get():
                job, done = item
                try:
                    done.set_result(job(resource))
                except Exception as error:
                    done.set_exception(_without_locals(error))


def _without_locals(error: Exception) -> Exception:
    """A traceback's local names would carry streams and events to another thread, where they cannot be freed."""
    link: BaseException | None = error
    while link is not None:
        traceback.clear_frames(link.__traceback__)
        link = link.__context__
    return error
