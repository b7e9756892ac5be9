"""Runs assembly on 32-bit registers, and holds it to the calling convention."""

import operator
from collections.abc import Callable, Sequence

from assembly import Line
from bridge import CALLEE_SAVED, CALLER_SAVED

MOST_STEPS = 1_000_000
STACK_TOP = 0x10000
Binary = Callable[[int, int], int]
ARITHMETIC: dict[str, Binary] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "xor": operator.xor,
    "slt": operator.lt,
    "div": lambda a, b: int(a / b),
}
BRANCHES: dict[str, Binary] = {"beq": operator.eq, "bne": operator.ne, "blt": operator.lt, "bge": operator.ge}


def signed(number: int) -> int:
    return (number + 2**31) % 2**32 - 2**31


class Simulator:
    """A register that a call may have destroyed is absent, so that reading it raises KeyError."""

    def __init__(self, lines: Sequence[Line]) -> None:
        self.lines = lines
        self.labels = {line[1]: address for address, line in enumerate(lines) if line[0] == "label"}
        self.registers: dict[str, int] = {}
        self.memory: dict[int, int] = {}

    def call(self, name: str, arguments: Sequence[int]) -> int:
        kept = {register: -1000 - n for n, register in enumerate(CALLEE_SAVED)} | {"sp": STACK_TOP, "zero": 0}
        self.registers = (
            kept | {f"a{n}": value for n, value in enumerate(arguments)} | {"ra": len(self.lines)}
        )
        address = self.labels[name]
        for _ in range(MOST_STEPS):
            address = self.step(address)
            if address == len(self.lines):
                if any(self.registers[register] != value for register, value in kept.items()):
                    raise RuntimeError(f"{name} changed a register that it must keep")
                return self.registers["a0"]
        raise RuntimeError(f"{name} does not return")

    def step(self, address: int) -> int:
        """Runs one line, and returns the address of the next."""
        x = self.registers
        match self.lines[address]:
            case ("label", _):
                pass
            case ("li", to, number):
                x[to] = signed(int(number))
            case ("mv", to, source):
                x[to] = x[source]
            case ("addi", to, source, number):
                x[to] = signed(x[source] + int(number))
            case ("sw", source, base, offset):
                self.memory[x[base] + int(offset)] = x[source]
            case ("lw", to, base, offset):
                x[to] = self.memory[x[base] + int(offset)]
            case ("j", label):
                return self.labels[label]
            case ("call", label):
                x["ra"] = address + 1
                return self.labels[label]
            case ("ret",):
                self.registers = {name: value for name, value in x.items() if name not in CALLER_SAVED[1:]}
                return x["ra"]
            case (op, left, right, label) if op in BRANCHES:
                return self.labels[label] if BRANCHES[op](x[left], x[right]) else address + 1
            case (op, to, left, right) if op in ARITHMETIC:
                x[to] = signed(ARITHMETIC[op](x[left], x[right]))
            case line:
                raise NotImplementedError(" ".join(line))
        return address + 1
