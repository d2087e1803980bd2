"""The part of CUDA's driver API that the probe calls. Only the probe's child processes load the library."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_char_p, c_float, c_int, c_size_t, c_uint, c_uint64, c_void_p
from typing import Any

LIBRARY = "libcuda.so.1"
# These have cuda.h's names, without its prefixes.
MULTIPROCESSOR_COUNT, INTEGRATED = 16, 18
ERROR_LOG_BUFFER, ERROR_LOG_BUFFER_SIZE_BYTES = 5, 6
OUT_OF_MEMORY = 2

HANDLE, ADDRESS = c_void_p, c_uint64
# cuda.h adds the suffixes by macro. The names without them take 32-bit sizes and addresses.
SIGNATURES: dict[str, list[Any]] = {
    "cuInit": [c_uint],
    "cuGetErrorName": [c_int, POINTER(c_char_p)],
    "cuDeviceGet": [POINTER(c_int), c_int],
    "cuDeviceGetAttribute": [POINTER(c_int), c_int, c_int],
    "cuDeviceGetPCIBusId": [c_char_p, c_int, c_int],
    "cuDeviceCanAccessPeer": [POINTER(c_int), c_int, c_int],
    "cuDevicePrimaryCtxRetain": [POINTER(HANDLE), c_int],
    "cuDevicePrimaryCtxRelease_v2": [c_int],
    "cuCtxSetCurrent": [HANDLE],
    "cuCtxSynchronize": [],
    "cuCtxEnablePeerAccess": [HANDLE, c_uint],
    "cuModuleLoadDataEx": [POINTER(HANDLE), c_void_p, c_uint, POINTER(c_int), POINTER(c_void_p)],
    "cuModuleGetFunction": [POINTER(HANDLE), HANDLE, c_char_p],
    "cuOccupancyMaxActiveBlocksPerMultiprocessor": [POINTER(c_int), HANDLE, c_int, c_size_t],
    "cuLaunchKernel": [HANDLE, *[c_uint] * 7, HANDLE, POINTER(c_void_p), POINTER(c_void_p)],
    "cuMemGetInfo_v2": [POINTER(c_size_t), POINTER(c_size_t)],
    "cuMemAlloc_v2": [POINTER(ADDRESS), c_size_t],
    "cuMemAllocHost_v2": [POINTER(c_void_p), c_size_t],
    "cuMemFree_v2": [ADDRESS],
    "cuMemsetD32_v2": [ADDRESS, c_uint, c_size_t],
    "cuMemcpyDtoH_v2": [c_void_p, ADDRESS, c_size_t],
    "cuMemcpyHtoDAsync_v2": [ADDRESS, c_void_p, c_size_t, HANDLE],
    "cuMemcpyDtoHAsync_v2": [c_void_p, ADDRESS, c_size_t, HANDLE],
    "cuMemcpyDtoDAsync_v2": [ADDRESS, ADDRESS, c_size_t, HANDLE],
    "cuMemcpyPeerAsync": [ADDRESS, HANDLE, ADDRESS, HANDLE, c_size_t, HANDLE],
    "cuEventCreate": [POINTER(HANDLE), c_uint],
    "cuEventRecord": [HANDLE, HANDLE],
    "cuEventSynchronize": [HANDLE],
    "cuEventElapsedTime": [POINTER(c_float), HANDLE, HANDLE],
}


class Unusable(Exception):
    """The library is absent, or lacks a function."""


class Error(Exception):
    def __init__(self, call: str, status: int, name: str) -> None:
        super().__init__(f"{call} returns {name} ({status})")
        self.status = status
        self.log = ""


class Library:
    def __init__(self) -> None:
        try:
            loaded = ctypes.CDLL(LIBRARY)
            self._functions = {name: getattr(loaded, name) for name in SIGNATURES}
        except (OSError, AttributeError) as error:
            raise Unusable(str(error)) from error
        for name, function in self._functions.items():
            function.argtypes, function.restype = SIGNATURES[name], c_int

    def call(self, name: str, *arguments: Any) -> None:
        if status := self._functions[name](*arguments):
            text = c_char_p()
            self._functions["cuGetErrorName"](status, ctypes.byref(text))
            raise Error(name, status, (text.value or b"an error").decode(errors="replace"))

    def get(self, name: str, *arguments: Any) -> Any:
        """Call a function whose first parameter takes its answer."""
        answer = SIGNATURES[name][0]._type_()
        self.call(name, ctypes.byref(answer), *arguments)
        return answer.value

    def compile(self, ptx: str) -> int:
        log = ctypes.create_string_buffer(2048)
        options = (c_int * 2)(ERROR_LOG_BUFFER, ERROR_LOG_BUFFER_SIZE_BYTES)
        values = (c_void_p * 2)(ctypes.addressof(log), len(log))
        try:
            return int(self.get("cuModuleLoadDataEx", ptx.encode(), len(options), options, values))
        except Error as error:
            error.log = log.value.decode(errors="replace")
            raise
