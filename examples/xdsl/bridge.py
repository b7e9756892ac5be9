"""Restates xDSL's RISC-V functions in the allocator's JSON form.

Blocks, block arguments, immediates and the zero register go across as they are. `mv` becomes a copy.
"""

from typing import Any

from xdsl.dialects import riscv, riscv_cf, riscv_func, rv32
from xdsl.dialects.riscv.abstract_ops import assembly_arg_str
from xdsl.dialects.riscv.ops import LabelOp, MVOp
from xdsl.dialects.riscv.registers import IntRegisterType
from xdsl.ir import Block, Operation, SSAValue

Json = dict[str, Any]

RESERVED = ["zero", "ra", "sp", "gp", "tp"]
CALLER_SAVED = [f"a{n}" for n in range(8)] + [f"t{n}" for n in range(7)]
CALLEE_SAVED = [f"s{n}" for n in range(12)]
MACHINE = {
    "classes": [{"name": "x", "registers": RESERVED + CALLER_SAVED + CALLEE_SAVED}],
    "reserved": RESERVED,
}
LOOP_WEIGHT = 10


def register_of(value: SSAValue) -> str:
    """The register that a value's type names, or the empty string."""
    if not isinstance(value.type, IntRegisterType):
        raise TypeError(f"only integer registers are described here, not {value.type}")
    return value.type.register_name


class Bridge:
    """Describes one function whose loops have been lowered to branches."""

    def __init__(self, function: riscv_func.FuncOp) -> None:
        self.function = function
        self.blocks = {block: index for index, block in enumerate(function.body.blocks)}
        self.values: dict[SSAValue, str] = {}

    def describe(self) -> Json:
        return {"name": self.function.sym_name.data, "blocks": [self.block(block) for block in self.blocks]}

    def name(self, value: SSAValue) -> str:
        return self.values.setdefault(value, f"{value.name_hint or 'v'}.{len(self.values)}")

    def label(self, block: Block) -> str:
        return f"{self.function.sym_name.data}.{self.blocks[block]}"

    def operand(self, role: str, value: SSAValue) -> Json:
        register = register_of(value)
        return (
            {"reserved": register}
            if register in RESERVED
            else {role: self.name(value), "at": register or "x"}
        )

    def weight(self, block: Block) -> int:
        """Loops are laid out whole, so a block is in those whose backward edges span it."""
        headers = {
            header
            for latch, end in self.blocks.items()
            for header in (latch.last_op.successors if latch.last_op else ())
            if self.blocks[header] <= self.blocks[block] <= end
        }
        return int(LOOP_WEIGHT ** len(headers))

    def block(self, block: Block) -> Json:
        described: Json = {"name": self.label(block), "weight": self.weight(block), "instructions": []}
        if self.blocks[block] == 0:
            arguments = [self.operand("out", argument) for argument in block.args]
            described["instructions"].append({"op": "args", "operands": arguments})
        else:
            described["parameters"] = [self.name(argument) for argument in block.args]
        code = (op for op in block.ops if not isinstance(op, LabelOp | rv32.GetRegisterOp))
        described["instructions"] += map(self.instruction, code)
        described["successors"] = self.successors(block.last_op)
        return described

    def successors(self, op: Operation | None) -> list[Json]:
        if isinstance(op, riscv_cf.ConditionalBranchOperation):
            edges = [(op.then_block, op.then_arguments), (op.else_block, op.else_arguments)]
        elif isinstance(op, riscv_cf.JOp | riscv_cf.BranchOp):
            edges = [(op.successor, op.block_arguments)]
        else:
            edges = []
        return [{"block": self.label(to), "arguments": list(map(self.name, values))} for to, values in edges]

    def instruction(self, op: Operation) -> Json:
        match op:
            case MVOp() if not {register_of(op.rd), register_of(op.rs)} & {*RESERVED}:
                return {"copy": [{"to": self.name(op.rd), "from": self.name(op.rs)}]}
            case riscv_func.CallOp():
                operands = [{"text": op.callee.root_reference.data}]
                operands += [self.operand("in", value) for value in op.args]
                operands += [self.operand("out", value) for value in op.ress]
                return {"op": "call", "operands": operands, "clobbers": CALLER_SAVED}
            case riscv_func.ReturnOp():
                return {"op": "ret", "operands": [self.operand("in", value) for value in op.operands]}
            case riscv_cf.JOp() | riscv_cf.BranchOp():
                return {"op": "j"}
            case riscv_cf.ConditionalBranchOperation():
                operands = [self.operand("in", op.rs1), self.operand("in", op.rs2)]
                return {"op": op.assembly_instruction_name(), "operands": operands}
            case riscv.RISCVInstruction():
                operands = [
                    self.operand("out" if part in op.results else "in", part)
                    if isinstance(part, SSAValue)
                    else {"text": assembly_arg_str(part)}
                    for part in op.assembly_line_args()
                    if part is not None
                ]
                return {"op": op.assembly_instruction_name(), "operands": operands}
            case _:
                raise TypeError(f"{op.name} is not a RISC-V instruction")
