"""The sections of the host's record, and the types that a release expects in them."""

import dataclasses
import types
import typing

from ansible_collections.baremetal.gpu.plugins.module_utils.basics.staged import Staged
from ansible_collections.baremetal.gpu.plugins.module_utils.driver.kernel_side import Initramfs
from ansible_collections.baremetal.gpu.plugins.module_utils.gpu_settings.kept import Kept
from ansible_collections.baremetal.gpu.plugins.module_utils.host.pci import KnownGpus
from ansible_collections.baremetal.gpu.plugins.module_utils.host.rdma import KnownPorts
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance.operation import Operation
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance.outages import Outages
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance.reboot import Reboot
from ansible_collections.baremetal.gpu.plugins.module_utils.maintenance.request_queue import RequestQueue
from ansible_collections.baremetal.gpu.plugins.module_utils.packages.moves import Sets
from ansible_collections.baremetal.gpu.plugins.module_utils.pools.status import PoolStatus
from ansible_collections.baremetal.gpu.plugins.module_utils.repair.history import GpuHistory
from ansible_collections.baremetal.gpu.plugins.module_utils.repair.state import Resets, Work
from ansible_collections.baremetal.gpu.plugins.module_utils.runtimes.ensure import Stored

SECTIONS = {
    "driver": Sets,
    "toolkit": Sets,
    "gpus": KnownGpus,
    "ports": KnownPorts,
    "initramfs": Initramfs,
    "agenda": RequestQueue,
    "operation": Operation,
    "reboot": Reboot,
    "pool": PoolStatus,
    "gpu_history": GpuHistory,
    "repair_work": Work,
    "gpu_resets": Resets,
    "runtimes": Stored,
    "staged": Staged,
    "outages": Outages,
    "gpu_settings": Kept,
}
JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean", types.NoneType: "null"}


def schema(hint, within=()):
    """Return a type's JSON Schema. Every field is required, since a reader takes an absent one for its default."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is types.UnionType:
        return {"anyOf": [schema(each, within) for each in arguments]}
    if origin is list:
        return {"type": "array", "items": schema(arguments[0], within)}
    if origin is dict:
        return {"type": "object", "additionalProperties": schema(arguments[1], within)}
    if not dataclasses.is_dataclass(hint):
        return {"type": JSON_TYPES[hint]}
    hints = {} if hint in within else typing.get_type_hints(hint)
    fields = {name: schema(each, (*within, hint)) for name, each in hints.items()}
    return {"type": "object", "properties": fields, "required": list(fields)}


def filled(hint, name="", within=()):
    """Return a value of this type in which no field has its default, so that a lost field shows."""
    origin, arguments = typing.get_origin(hint), typing.get_args(hint)
    if origin is types.UnionType:
        return filled(arguments[0], name, within)
    if origin is list:
        return [] if arguments[0] in within else [filled(arguments[0], name, within)]
    if origin is dict:
        return {"key": filled(arguments[1], name, within)}
    if dataclasses.is_dataclass(hint):
        hints = typing.get_type_hints(hint)
        return hint(
            **{
                each.name: each.default is not True
                if hints[each.name] is bool
                else filled(hints[each.name], each.name, (*within, hint))
                for each in dataclasses.fields(hint)
            }
        )
    return 7 if hint is int else name
