"""The ctypes binding against NVIDIA's real cuda.h, as the C compiler reads it."""

import ctypes
import re
import subprocess

import pytest
from ansible_collections.baremetal.gpu.plugins.module_utils.verify import cuda, failures
from lab import libcuda

SCALARS = {
    "int": ctypes.c_int,
    "unsigned int": ctypes.c_uint,
    "unsigned long long": ctypes.c_ulonglong,
    "size_t": ctypes.c_size_t,
    "float": ctypes.c_float,
    "void *": ctypes.c_void_p,
    "char *": ctypes.c_char_p,
}


@pytest.fixture(scope="module")
def header():
    command = ["cc", "-E", "-P", "-dD", libcuda.headers() / "cuda.h"]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout


def as_ctype(written, header):
    written = re.sub(r" ?\*", " *", written.replace("const ", "")).strip()
    if written in SCALARS:
        return SCALARS[written]
    if written.endswith("*"):
        return ctypes.POINTER(as_ctype(written[:-1], header))
    if re.search(rf"typedef struct \w+ \*{written};", header):
        return ctypes.c_void_p
    if re.search(rf"typedef enum \w+\s*\{{[^}}]*\}} {written};", header):
        return ctypes.c_int
    return as_ctype(re.search(rf"typedef ([\w ]+) {written};", header)[1], header)


def test_every_signature_is_the_headers(header):
    for name, bound in cuda.SIGNATURES.items():
        parameters = re.search(rf"^CUresult +{name} ?\(([^)]*)\);", header, re.MULTILINE)[1]
        types = [re.sub(r"\w+$", "", each.strip()) for each in parameters.split(",") if each != "void"]
        assert bound == [as_ctype(each, header) for each in types], name
        assert f"#define {name} " not in header, f"{name} has a newer version"


def test_every_constant_is_the_headers(header):
    ours = {
        "CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT": cuda.MULTIPROCESSOR_COUNT,
        "CU_DEVICE_ATTRIBUTE_INTEGRATED": cuda.INTEGRATED,
        "CU_JIT_ERROR_LOG_BUFFER": cuda.ERROR_LOG_BUFFER,
        "CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES": cuda.ERROR_LOG_BUFFER_SIZE_BYTES,
        "CUDA_ERROR_OUT_OF_MEMORY": cuda.OUT_OF_MEMORY,
    }
    errors = [(f"CUDA_ERROR_{name}", status) for each in failures.CAUSES.values() for name, status in each.items()]
    theirs = {name: int(value) for name, value in re.findall(r"\b(CU\w+) += (\d+)\b", header)}
    assert [(name, value) for name, value in [*ours.items(), *errors] if theirs.get(name) != value] == []
    assert len(ours) == sum(isinstance(value, int) for value in vars(cuda).values())
