"""Simulated time. Processes are threads of which only one runs at a time, so a seed fixes the whole history."""

import gc
import heapq
import itertools
import random
import threading
import time
import uuid
from contextlib import contextmanager
from unittest import mock

START = 1_800_000_000


class Killed(BaseException):
    """Ends a process. Like a signal, it is nothing that the product can catch."""


class Process:
    def __init__(self):
        self.killed = self.ended = False
        self.waiters = []
        self.baton = threading.Lock()
        self.baton.acquire()


class Simulation:
    def __init__(self, seed):
        self.random, self.now = random.Random(seed), float(START)
        self.current = self._main = Process()
        self._queue, self._order, self._threads, self._error = [], itertools.count(), {}, None

    @contextmanager
    def running(self):
        gmtime = time.gmtime
        clock = {"time": lambda: self.now, "sleep": self.sleep, "gmtime": lambda at=None: gmtime(at or self.now)}
        with (
            mock.patch.multiple(time, **clock),
            mock.patch.multiple(uuid, uuid4=lambda: uuid.UUID(int=self.random.getrandbits(128))),
        ):
            gc.disable()  # A large fleet would be walked again and again.
            try:
                yield
            finally:
                gc.enable()
                self._queue = None
                for process, thread in list(self._threads.items()):
                    process.killed = True
                    process.baton.release()
                    thread.join()

    def after(self, seconds, event):
        """Call a function, which must not sleep, or wake a process."""
        heapq.heappush(self._queue, (self.now + seconds, next(self._order), event))

    def spawn(self, work):
        process = Process()
        self._threads[process] = threading.Thread(target=self._live, args=(process, work), daemon=True)
        self._threads[process].start()
        self.after(0, process)
        return process

    def sleep(self, seconds):
        self.after(seconds, self.current)
        self._suspend()

    def join(self, process):
        if not process.ended:
            process.waiters.append(self.current)
            self._suspend()

    def _live(self, process, work):
        process.baton.acquire()
        try:
            if not process.killed:
                work()
        except Killed:
            pass
        except BaseException as error:
            self._error = self._error or error
        process.ended = True
        del self._threads[process]
        if self._queue is not None:
            for waiter in process.waiters:
                self.after(0, waiter)
            self._next().baton.release()

    def _suspend(self):
        me = self.current
        if (following := self._next()) is not me:
            following.baton.release()
            me.baton.acquire()
        if me is self._main and self._error:
            raise self._error
        if me.killed:
            raise Killed

    def _next(self):
        while not self._error:
            self.now, _order, event = heapq.heappop(self._queue)
            if isinstance(event, Process):
                self.current = event
                return event
            try:
                event()
            except Exception as error:
                self._error = error
        self.current = self._main
        return self._main
