"""A GPU that interprets the few PTX instructions that the probe uses, after NVIDIA's PTX ISA.

It fails where a real one would go on in silence: at a rounded value, a register that was never set, or a stray address.
"""

import operator
import re
import struct
from array import array

OPERATIONS = {
    "mov": lambda a: a,
    "cvt": lambda a: a,
    "cvta": lambda a: a,
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "mad": lambda a, b, c: a * b + c,
    "fma": lambda a, b, c: a * b + c,
    "shr": operator.rshift,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
}
COMPARISONS = {"eq": operator.eq, "ne": operator.ne, "ge": operator.ge}
SHARED = 0x400


def as_type(value, kind):
    """All values are Python's integers, also those of floating-point registers."""
    if kind[0] != "f":
        return value % (1 << int(kind[1:]))
    code = {"f32": "f", "f64": "d"}[kind]
    assert struct.unpack(code, struct.pack(code, value))[0] == value, f"{kind} rounds {value}"
    return value


class Kernel:
    def __init__(self, parameters, body):
        self.parameters = re.findall(r"\.param \.(\w+) (\w+)", parameters)
        self.code, self.labels, self.shared = [], {}, {}
        for statement in filter(None, map(str.strip, body.replace(":", ":;").split(";"))):
            if statement.endswith(":"):
                self.labels[statement[:-1]] = len(self.code)
            elif found := re.fullmatch(r"\.shared .* (\w+)\[(\d+)\]", statement):
                self.shared[found[1]] = int(found[2])
            elif not statement.startswith(".reg"):
                guard, name, operands = re.fullmatch(r"(?:@(\w+) )?(\S+) ?(.*)", statement).groups()
                self.code.append((guard, name.split("."), operands.split(", ")))


class Machine:
    """Has the methods of the probe's Gpu. Its scheduler gives each block to the first SM that has room."""

    def __init__(self, ptx, sm_numbers, room, blocks, threads):
        entries = re.findall(r"\.entry (\w+)\(([^)]*)\)\s*\{(.*?)\}", ptx, re.DOTALL)
        self.kernels = {name: Kernel(parameters, body) for name, parameters, body in entries}
        self.sm_numbers, self.room, self.threads = sm_numbers, room, threads
        self.sms, self.blocks = len(sm_numbers), dict.fromkeys(self.kernels, blocks)
        self.memory, self.allocations = {}, 0
        self.tamper = lambda sm, name, value: value

    def free_memory(self):
        return 1 << 30

    def allocate(self, size):
        self.allocations += 1
        base = self.allocations << 40
        self.memory.update(dict.fromkeys(range(base, base + size, 4), 0xA5A5A5A5))
        return base

    def set(self, address, value, words):
        for place in range(address, address + 4 * words, 4):
            assert place in self.memory
            self.memory[place] = value

    def read(self, address, words):
        return array("I", [self.memory[address + 4 * each] for each in range(words)]).tobytes()

    def seconds(self, work, times=1):
        for _each in range(times):
            work()
        return 1

    def launch(self, name, *arguments):
        kernel, blocks, running = self.kernels[name], self.blocks[name], {}
        given = {key: as_type(value, kind) for (kind, key), value in zip(kernel.parameters, arguments, strict=True)}
        waiting = list(range(blocks))
        while waiting or running:
            free = [(sm, slot) for sm in self.sm_numbers for slot in range(self.room) if (sm, slot) not in running]
            if waiting and free:
                special = {"%ctaid.x": waiting.pop(0), "%nctaid.x": blocks, "%smid": free[0][0]}
                running[free[0]] = self._block(kernel, {**given, **special})
            running = {place: block for place, block in running.items() if next(block, None)}

    def _block(self, kernel, given):
        """Yields whenever a thread polls memory. Each thread runs alone up to the barrier, the last one first."""
        shared = dict.fromkeys(range(SHARED, SHARED + sum(kernel.shared.values()), 4))
        given = {**given, **dict.fromkeys(kernel.shared, SHARED)}
        threads = [self._thread(kernel, {**given, "%tid.x": each}, shared) for each in reversed(range(self.threads))]
        while threads:
            at_barrier = []
            for thread in threads:
                while (event := next(thread, None)) == "poll":
                    yield True
                at_barrier += [thread] if event else []
            assert len(at_barrier) in (0, len(threads)), "only some threads reach the barrier"
            threads = at_barrier

    def _thread(self, kernel, registers, shared):
        def value(operand):
            return int(operand) if operand.isdigit() else registers[operand]

        def address(operand):
            return sum(map(value, operand.strip("[]").split("+")))

        counter = 0
        while True:
            guard, (name, *kinds), (target, *sources) = kernel.code[counter]
            counter += 1
            memory = shared if "shared" in kinds else self.memory
            if guard and not registers[guard]:
                continue
            if name == "ret":
                return
            if name == "bra":
                counter = kernel.labels[target]
            elif name == "bar":
                yield "barrier"
            elif name == "setp":
                registers[target] = COMPARISONS[kinds[0]](*map(value, sources))
            elif name == "ld":
                registers[target] = address(sources[0]) if "param" in kinds else memory[address(sources[0])]
                if "volatile" in kinds:
                    yield "poll"
            elif name == "st":
                assert address(target) in memory, "a store outside every buffer"
                memory[address(target)] = value(sources[0])
            elif name == "atom":
                place, old = address(sources[0]), memory[address(sources[0])]
                memory[place], registers[target] = as_type(OPERATIONS[kinds[1]](old, value(sources[1])), "u32"), old
            else:
                kind = "u64" if "wide" in kinds else kinds[-2 if name == "cvt" else -1]
                exact = OPERATIONS[name](*map(value, sources))
                result = as_type(exact, kind)
                assert "rzi" not in kinds or result == exact, "a conversion that saturates"
                registers[target] = self.tamper(registers["%smid"], f"{name}.{kind}", result)
