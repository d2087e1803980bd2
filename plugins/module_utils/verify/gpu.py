"""One GPU or MIG instance inside a child process: its context, memory, kernels and clock."""

from __future__ import annotations

import ctypes
import re
from collections.abc import Callable
from typing import Any

from . import cuda, kernels

TYPES: dict[str, Any] = {"u64": ctypes.c_uint64, "u32": ctypes.c_uint32, "f32": ctypes.c_float}
PARAMETERS = {
    name: [TYPES[kind] for kind in re.findall(r"\.param \.(\w+)", listed)]
    for name, listed in re.findall(r"\.entry (\w+)\(([^)]*)\)", kernels.PTX)
}


class Gpu:
    """All work goes to the default stream, which keeps it in order."""

    def __init__(self, library: cuda.Library, ordinal: int) -> None:
        self.call, self.get = library.call, library.get
        self.device = self.get("cuDeviceGet", ordinal)
        self.context = self.get("cuDevicePrimaryCtxRetain", self.device)
        self.use()
        self.sms: int = self.attribute(cuda.MULTIPROCESSOR_COUNT)
        module = library.compile(kernels.PTX)
        self._kernels = {name: self.get("cuModuleGetFunction", module, name.encode()) for name in PARAMETERS}
        # As many blocks as the GPU holds at once. So a kernel takes about as long on a small GPU as on a large one.
        self.blocks: dict[str, int] = {
            name: self.sms * self.get("cuOccupancyMaxActiveBlocksPerMultiprocessor", kernel, kernels.THREADS, 0)
            for name, kernel in self._kernels.items()
        }
        self._events = [self.get("cuEventCreate", 0) for _each in range(2)]

    def use(self) -> None:
        self.call("cuCtxSetCurrent", self.context)

    def attribute(self, which: int) -> int:
        return int(self.get("cuDeviceGetAttribute", which, self.device))

    def address(self) -> str:
        text = ctypes.create_string_buffer(32)
        self.call("cuDeviceGetPCIBusId", text, len(text), self.device)
        return text.value.decode()

    def free_memory(self) -> int:
        return int(self.get("cuMemGetInfo_v2", ctypes.byref(ctypes.c_size_t())))

    def allocate(self, size: int) -> int:
        return int(self.get("cuMemAlloc_v2", size))

    def set(self, address: int, value: int, words: int) -> None:
        self.call("cuMemsetD32_v2", address, value, words)

    def read(self, address: int, words: int) -> bytes:
        self.call("cuCtxSynchronize")
        buffer = ctypes.create_string_buffer(4 * words)
        self.call("cuMemcpyDtoH_v2", buffer, address, len(buffer))
        return buffer.raw

    def launch(self, name: str, *arguments: int) -> None:
        values = [kind(value) for kind, value in zip(PARAMETERS[name], arguments)]
        pointers = (ctypes.c_void_p * len(values))(*map(ctypes.addressof, values))
        shape = (self.blocks[name], 1, 1, kernels.THREADS, 1, 1)
        self.call("cuLaunchKernel", self._kernels[name], *shape, 0, None, pointers, None)

    def seconds(self, work: Callable[[], None], times: int = 1) -> float:
        """Queue the work that many times, and return how long the GPU took by its own clock."""
        start, end = self._events
        self.call("cuEventRecord", start, None)
        for _each in range(times):
            work()
        self.call("cuEventRecord", end, None)
        self.call("cuEventSynchronize", end)
        return float(self.get("cuEventElapsedTime", start, end)) / 1000
