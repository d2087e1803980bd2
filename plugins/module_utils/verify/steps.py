"""The probe's child process. It reads one step from each line of its input, and answers each with a line.

It gets this file and those that it imports as text, so they import nothing else of the collection.
"""

from __future__ import annotations

import json
import os
import signal
import sys
from array import array
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

from . import cuda, kernels
from .gpu import Gpu

MIB = 1 << 20
# A buffer is larger than any GPU's cache. A kernel takes some tens of milliseconds, and a display's watchdog seconds.
BUFFER, SMALLEST_BUFFER, HOST_BUFFER = 256 * MIB, 16 * MIB, 64 * MIB
KNOWN_ROUNDS, PATIENCE, ATTEMPTS = 32, 20_000, 8
ARITHMETIC_ROUNDS = 8192
WARM_UP, TIMINGS = 0.3, 5
# A factor and a start. The first is different in every word, so that it shows a wrong address as well.
SCATTERED = (0x9E3779B1, 0x7F4A7C15)
PATTERNS = (SCATTERED, (0, 0), (0, 0x55555555))
NEXT_BUFFER = 0x85EBCA6B


class Wrong(Exception):
    """The arguments are what was wrong, "answer", "memory" or "copy", and the evidence."""


class Bench:
    """The buffers and checks of one GPU."""

    def __init__(self, gpu: Gpu) -> None:
        self.gpu = gpu
        self.out = gpu.allocate(4 * kernels.THREADS * max(gpu.blocks.values()))
        self.places = gpu.allocate(4 * gpu.blocks["known"])
        self.report = gpu.allocate(8)
        self.size, free = BUFFER, gpu.free_memory()
        while self.size > max(free // 4, SMALLEST_BUFFER):
            self.size //= 2
        self.source, self.target = gpu.allocate(self.size), gpu.allocate(self.size)
        self._known = array("I", kernels.known_answers(KNOWN_ROUNDS))

    def known(self) -> set[int]:
        """Return the SMs that gave the right answer. Their numbers can have gaps."""
        gpu, blocks = self.gpu, self.gpu.blocks["known"]
        gpu.set(self.out, 0, blocks * kernels.THREADS)
        gpu.set(self.report, 0, 1)
        gpu.launch("known", self.out, self.places, self.report, KNOWN_ROUNDS, PATIENCE)
        places = array("I", gpu.read(self.places, blocks))
        if wrong := self._wrong_blocks(blocks, self._known):
            sms = sorted({places[block] for block in wrong})
            where = f"SM {sms[0]}" if len(sms) == 1 else f"{len(sms)} of {gpu.sms} SMs"
            raise Wrong("answer", f"On {where}, {next(iter(wrong.values()))}")
        return set(places)

    def arithmetic(self, launches: int) -> float:
        """Return the seconds that it took."""
        gpu, blocks = self.gpu, self.gpu.blocks["arithmetic"]
        gpu.set(self.out, 0, blocks * kernels.THREADS)
        launch = partial(gpu.launch, "arithmetic", self.out, ARITHMETIC_ROUNDS, -1, kernels.PIVOT, kernels.PIVOT + 1)
        seconds = gpu.seconds(launch, launches)
        if wrong := self._wrong_blocks(blocks, array("I", kernels.arithmetic_answers(ARITHMETIC_ROUNDS, launches))):
            raise Wrong("answer", f"Under load, {next(iter(wrong.values()))}")
        return seconds

    def warm_up(self, seconds: float) -> None:
        """An idle GPU lowers its clocks and its link's speed."""
        while seconds > 0:
            seconds -= self.arithmetic(4)

    def fill(self, buffer: int, size: int, factor: int, start: int) -> None:
        self.gpu.launch("fill", buffer, size // 4, factor & kernels.WORD, start & kernels.WORD)

    def check(self, buffer: int, size: int, factor: int, start: int, what: str, when: str) -> None:
        self.gpu.set(self.report, 0, 2)
        self.gpu.launch("check", buffer, size // 4, factor & kernels.WORD, start & kernels.WORD, self.report)
        count, bits = array("I", self.gpu.read(self.report, 2))
        if count:
            words = "1 word" if count == 1 else f"{count:,} words"
            raise Wrong(what, f"{when}, {size // MIB} MiB read back with {words} wrong, in the bits {bits:#010x}")

    def patterns(self, buffers: Sequence[int], patterns: Sequence[tuple[int, int]]) -> None:
        """Each pattern is followed by its inverse. All is written before any is read, so no cache can answer."""
        for factor, first in patterns:
            starts = [first + (number * NEXT_BUFFER if factor else 0) for number in range(len(buffers))]
            for step, values in ((factor, starts), (-factor, [~each for each in starts])):
                for buffer, start in zip(buffers, values):
                    self.fill(buffer, self.size, step, start)
                for buffer, start in zip(buffers, values):
                    self.check(buffer, self.size, step, start, "memory", "After a pattern was written")

    def rate(self, copy: Callable[[], None], size: int, times: int) -> float:
        """Return GB/s. Whatever disturbs a timing lengthens it, so the shortest is the truest."""
        return size * times / min(self.gpu.seconds(copy, times) for _each in range(TIMINGS)) / 1e9

    def _wrong_blocks(self, blocks: int, expected: array[int]) -> dict[int, str]:
        found, right = self.gpu.read(self.out, blocks * kernels.THREADS), expected.tobytes()
        if found == right * blocks:
            return {}
        return {
            index // kernels.THREADS: f"a thread computed {value:#010x} instead of {wanted:#010x}"
            for index, (value, wanted) in enumerate(zip(array("I", found), expected * blocks))
            if value != wanted
        }


class Steps:
    """Each method is a step, and returns what it has learned."""

    def __init__(self) -> None:
        self.benches: list[Bench] = []

    def start(self, uuids: list[str], cpus: list[int]) -> dict[str, Any]:
        """The first GPU is the one under test, and the others are its peers."""
        for name in [each for each in os.environ if each.startswith("CUDA_")]:
            del os.environ[name]
        os.environ.update(CUDA_VISIBLE_DEVICES=",".join(uuids), CUDA_CACHE_DISABLE="1", CUDA_MODULE_LOADING="EAGER")
        # Pinned memory comes from the NUMA node of the CPU that asks for it.
        if near := os.sched_getaffinity(0).intersection(cpus):
            os.sched_setaffinity(0, near)
        self.library = cuda.Library()
        self.library.call("cuInit", 0)
        return {}

    def prepare(self) -> dict[str, Any]:
        self.bench = self._open(0)
        return {"address": self.bench.gpu.address()}

    def answers(self) -> dict[str, Any]:
        bench, seen = self.bench, set()
        for _each in range(ATTEMPTS):
            seen |= bench.known()
            if len(seen) >= bench.gpu.sms:
                break
        bench.patterns([bench.source, bench.target], [SCATTERED])
        return {"covered": len(seen), "sms": bench.gpu.sms}

    def speed(self) -> dict[str, Any]:
        bench, gpu = self.bench, self.bench.gpu
        bench.warm_up(WARM_UP)
        flops = 2 * gpu.blocks["arithmetic"] * kernels.THREADS * ARITHMETIC_ROUNDS * kernels.FLOPS_PER_ROUND
        arithmetic = flops / min(bench.arithmetic(2) for _each in range(TIMINGS)) / 1e9
        bench.fill(bench.source, bench.size, *SCATTERED)
        bench.fill(bench.target, bench.size, 0, 0)
        copy = partial(gpu.call, "cuMemcpyDtoDAsync_v2", bench.target, bench.source, bench.size, None)
        on_gpu = bench.rate(copy, 2 * bench.size, 16)  # Each byte is read and written.
        bench.check(bench.target, bench.size, *SCATTERED, "copy", "After a copy within the GPU")
        return {"figures": {"arithmetic": arithmetic, "on_gpu": on_gpu}}

    def host_copies(self) -> dict[str, Any]:
        bench, gpu, size = self.bench, self.bench.gpu, min(self.bench.size, HOST_BUFFER)
        pinned = gpu.get("cuMemAllocHost_v2", size)
        bench.warm_up(WARM_UP / 10)
        bench.fill(bench.source, size, *SCATTERED)
        bench.fill(bench.target, size, 0, 0)
        down = bench.rate(partial(gpu.call, "cuMemcpyDtoHAsync_v2", pinned, bench.source, size, None), size, 2)
        up = bench.rate(partial(gpu.call, "cuMemcpyHtoDAsync_v2", bench.target, pinned, size, None), size, 2)
        bench.check(bench.target, size, *SCATTERED, "copy", "After a copy to the host and back")
        return {"figures": {"gpu_to_host": down, "host_to_gpu": up}}

    def memory(self) -> dict[str, Any]:
        bench, gpu, more = self.bench, self.bench.gpu, []
        share = 0.25 if gpu.attribute(cuda.INTEGRATED) else 0.9  # An integrated GPU's memory is the host's.
        try:
            for _each in range(int(gpu.free_memory() * share) // bench.size):
                more.append(gpu.allocate(bench.size))
        except cuda.Error as error:
            if error.status != cuda.OUT_OF_MEMORY:
                raise
        bench.patterns([bench.source, bench.target, *more], PATTERNS)
        for buffer in more:
            gpu.call("cuMemFree_v2", buffer)
        return {}

    def load(self, seconds: float) -> dict[str, Any]:
        bench = self.bench
        while seconds > 0:
            seconds -= bench.arithmetic(32)
            bench.known()
            bench.patterns([bench.source, bench.target], [SCATTERED])
        return {}

    def peers(self, count: int) -> dict[str, Any]:
        """The best of the peers counts, so that a slow GPU lowers no figure but its own."""
        bench, gpu, rates = self.bench, self.bench.gpu, []
        for ordinal in range(1, count + 1):
            if not gpu.get("cuDeviceCanAccessPeer", gpu.device, gpu.get("cuDeviceGet", ordinal)):
                continue
            peer = self._open(ordinal)
            size = min(bench.size, peer.size)
            peer.warm_up(WARM_UP)
            peer.fill(peer.target, size, 0, 0)
            gpu.call("cuCtxSynchronize")
            gpu.call("cuCtxEnablePeerAccess", gpu.context, 0)
            gpu.use()
            gpu.call("cuCtxEnablePeerAccess", peer.gpu.context, 0)
            bench.warm_up(WARM_UP)
            bench.fill(bench.source, size, *SCATTERED)
            ends = (peer.target, peer.gpu.context, bench.source, gpu.context)
            rates.append(bench.rate(partial(gpu.call, "cuMemcpyPeerAsync", *ends, size, None), size, 2))
            peer.gpu.use()
            peer.check(peer.target, size, *SCATTERED, "copy", f"After a copy to {peer.gpu.address()}")
            gpu.use()
        return {"figures": {"peer": max(rates)} if rates else {}}

    def end(self) -> dict[str, Any]:
        for bench in self.benches:
            self.library.call("cuDevicePrimaryCtxRelease_v2", bench.gpu.device)
        return {}

    def _open(self, ordinal: int) -> Bench:
        self.benches.append(Bench(Gpu(self.library, ordinal)))
        return self.benches[-1]


def serve() -> None:
    with suppress(OSError), open("/proc/self/comm", "w") as name:
        name.write("gpu-probe")
    # What the library prints must not pass for an answer.
    answers = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)
    signal.signal(signal.SIGALRM, signal.SIG_DFL)
    steps = Steps()
    for line in sys.stdin:
        step, arguments, limit = json.loads(line)
        signal.alarm(limit)  # Ends a hung call even if the parent has been killed.
        try:
            answer = getattr(steps, step)(*arguments)
        except cuda.Error as error:
            answer = {"failure": "cuda", "status": error.status, "text": str(error), "log": error.log}
        except cuda.Unusable as error:
            answer = {"failure": "library", "text": str(error)}
        except Wrong as error:
            answer = {"failure": error.args[0], "text": error.args[1]}
        signal.alarm(0)
        answers.write(json.dumps(answer) + "\n")
    os._exit(0)  # The library's own exit handlers can hang on a GPU that has failed.
