"""Stand-in for NVIDIA's device plugin: advertises nvidia.com/gpu, and allocates by CDI device name."""

from __future__ import annotations

import json
import re
import time
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import grpc

from .. import cdi, kernel
from ..machine import Machine

KIND = "k8s.device-plugin.nvidia.com/gpu"
SOCKETS = Path("/var/lib/kubelet/device-plugins")
SOCKET = SOCKETS / "nvidia-gpu.sock"


def field(number: int, value: bytes | str) -> bytes:
    """Encode a length-delimited protobuf field, the only kind that these messages need."""
    data = value.encode() if isinstance(value, str) else value
    length = bytes([len(data)]) if len(data) < 128 else bytes([len(data) & 127 | 128, len(data) >> 7])
    return bytes([number << 3 | 2]) + length + data


def list_and_watch(_request: bytes, context: grpc.ServicerContext) -> Iterator[bytes]:
    gpus = kernel.offered_gpus(Machine.load()).values()
    yield b"".join(field(1, field(1, gpu.uuid) + field(2, "Healthy")) for gpu in gpus)
    while context.is_active():
        time.sleep(1)


def allocate(request: bytes, _context: grpc.ServicerContext) -> bytes:
    names = [f"{KIND}={found.decode()}" for found in re.findall(rb"GPU-[0-9a-f-]{36}", request)]
    return field(1, b"".join(field(5, field(1, name)) for name in names))


def serve() -> grpc.Server:
    methods = {
        "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda _request, _context: b""),
        "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
        "Allocate": grpc.unary_unary_rpc_method_handler(allocate),
    }
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", methods)])
    SOCKET.unlink(missing_ok=True)
    server.add_insecure_port(f"unix://{SOCKET}")
    server.start()
    with grpc.insecure_channel(f"unix://{SOCKETS}/kubelet.sock") as kubelet:
        registration = field(1, "v1beta1") + field(2, SOCKET.name) + field(3, "nvidia.com/gpu")
        kubelet.unary_unary("/v1beta1.Registration/Register")(registration, wait_for_ready=True)
    return server


def main() -> None:
    Path("/run/cdi").mkdir(exist_ok=True)
    Path("/run/cdi/k8s.device-plugin.nvidia.com-gpu.json").write_text(json.dumps(cdi.spec(KIND)))
    while True:
        server = serve()
        while SOCKET.exists():  # A restarted kubelet removes it, and expects a new registration.
            time.sleep(1)
        server.stop(0).wait()


if __name__ == "__main__":
    main()
