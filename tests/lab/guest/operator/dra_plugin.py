"""Stand-in for NVIDIA's DRA kubelet plugin, after cmd/gpu-kubelet-plugin of kubernetes-sigs/dra-driver-nvidia-gpu.

Like the real one it looks for GPUs only when it starts, leaves its slice behind when it ends, and never takes a taint
back. The messages are those of k8s.io/kubelet's dra/v1 and pluginregistration/v1.
"""

from __future__ import annotations

import json
import os
import re
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import grpc

from .. import cdi, kernel
from ..machine import Gpu, Machine
from .api import Api, owned_by
from .device_plugin import field

DRIVER, KIND = "gpu.nvidia.com", "k8s.gpu.nvidia.com/claim"
API = "/apis/resource.k8s.io/v1"
SOCKET = Path(f"/var/lib/kubelet/plugins/{DRIVER}/dra.sock")
REGISTRATION = Path(f"/var/lib/kubelet/plugins_registry/{DRIVER}-reg.sock")
APPLICATION_XIDS = ("13", "31", "43", "45", "68", "109")


def fields(message: bytes) -> Iterator[tuple[int, bytes]]:
    """Decode a message whose fields are all length-delimited, and shorter than 16 KiB."""
    while message:
        start, length = (2, message[1]) if message[1] < 128 else (3, message[1] & 127 | message[2] << 7)
        yield message[0] >> 3, message[start : start + length]
        message = message[start + length :]


def spec_file(uid: str) -> Path:
    return Path(f"/run/cdi/{KIND.replace('/', '-')}_{uid}.yaml")


def prepare(namespace: str, uid: str, name: str) -> bytes:
    claim = Api().get(f"{API}/namespaces/{namespace}/resourceclaims/{name}")
    results = [each for each in claim["status"]["allocation"]["devices"]["results"] if each["driver"] == DRIVER]
    spec, gpus = cdi.spec(KIND), kernel.offered_gpus(Machine.load())
    by_uuid = {each["name"]: each for each in spec["devices"]}
    spec["devices"] = [
        by_uuid[gpus[int(each["device"].removeprefix("gpu-"))].uuid] | {"name": f"{uid}-{each['device']}"}
        for each in results
    ]
    spec_file(uid).parent.mkdir(exist_ok=True)
    spec_file(uid).write_text(json.dumps(spec))
    devices = ((each["request"], each["pool"], each["device"], f"{KIND}={uid}-{each['device']}") for each in results)
    return b"".join(field(1, b"".join(field(*each) for each in enumerate(device, 1))) for device in devices)


def unprepare(_namespace: str, uid: str, _name: str) -> bytes:
    spec_file(uid).unlink(missing_ok=True)
    return b""


def for_each_claim(handle: Callable[[str, str, str], bytes]) -> Callable[[bytes], bytes]:
    def answer(request: bytes) -> bytes:
        claims = ([value.decode() for _number, value in fields(claim)] for _number, claim in fields(request))
        return b"".join(field(1, field(1, claim[1]) + field(2, handle(*claim))) for claim in claims)

    return answer


def serve(socket: Path, service: str, methods: dict[str, Callable[[bytes], bytes]]) -> grpc.Server:
    handlers = {
        name: grpc.unary_unary_rpc_method_handler(lambda request, _context, method=method: method(request))
        for name, method in methods.items()
    }
    server = grpc.server(ThreadPoolExecutor(4), [grpc.method_handlers_generic_handler(service, handlers)])
    socket.parent.mkdir(parents=True, exist_ok=True)
    socket.unlink(missing_ok=True)
    server.add_insecure_port(f"unix://{socket}")
    server.start()
    return server


def device(minor: int, gpu: Gpu, version: str, log: str) -> dict[str, Any]:
    texts = {"type": "gpu", "uuid": gpu.uuid, "productName": gpu.name, "resource.kubernetes.io/pciBusID": gpu.address}
    attributes = {name: {"string": text} for name, text in texts.items()}
    attributes["driverVersion"] = {"version": ".".join(str(int(each)) for each in f"{version}.0".split(".")[:3])}
    xids = re.findall(rf"Xid \(PCI:{gpu.address[:-2]}\S*\): (\d+)", log)
    taints = [
        {"key": f"{DRIVER}/xid", "value": xid, "effect": "NoSchedule"}
        for xid in xids
        if xid not in APPLICATION_XIDS  # Kubernetes 1.34 refuses the effect None, which the real one gives these.
    ]
    listed = {
        "name": f"gpu-{minor}",
        "attributes": attributes,
        "capacity": {"memory": {"value": f"{gpu.memory_mib}Mi"}},
    }
    return listed | ({"taints": taints[:1]} if taints else {})


def publish(api: Api, node: str, devices: list[dict[str, Any]], changed: bool) -> None:
    """A kubelet removes the node's slices when it starts, so they are made again."""
    found = api.get(f"{API}/resourceslices?fieldSelector=spec.nodeName={node},spec.driver={DRIVER}")["items"]
    if not found:
        metadata = {"generateName": f"{node}-{DRIVER}-", "ownerReferences": owned_by(api.get(f"/api/v1/nodes/{node}"))}
        pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
        spec = {"driver": DRIVER, "nodeName": node, "pool": pool, "devices": devices}
        api.create(f"{API}/resourceslices", {"metadata": metadata, "spec": spec})
    elif changed:
        api.patch(f"{API}/resourceslices/{found[0]['metadata']['name']}", {"spec": {"devices": devices}})


def main() -> None:
    gpus, version = kernel.offered_gpus(Machine.load()), kernel.loaded_version() or ""
    info = field(1, "DRAPlugin") + field(2, DRIVER) + field(3, str(SOCKET)) + field(4, "v1.DRAPlugin")
    claims = {"NodePrepareResources": for_each_claim(prepare), "NodeUnprepareResources": for_each_claim(unprepare)}
    registration = {"GetInfo": lambda _request: info, "NotifyRegistrationStatus": lambda _request: b""}
    servers = [
        serve(SOCKET, "k8s.io.kubelet.pkg.apis.dra.v1.DRAPlugin", claims),
        serve(REGISTRATION, "pluginregistration.Registration", registration),
    ]
    api, earlier, published = Api(), len(kernel.LOG.read_text()), None
    while servers:
        devices = [device(minor, gpu, version, kernel.LOG.read_text()[earlier:]) for minor, gpu in gpus.items()]
        try:
            publish(api, os.environ["NODE_NAME"], devices, devices != published)
            published = devices
        except OSError as error:
            print(error, flush=True)
        time.sleep(2)


if __name__ == "__main__":
    main()
