"""Allocates functions.mlir with the command given as the argument, and checks each result by running it.

The expected results come from xDSL's interpreter, on the code before allocation.
"""

import json
import subprocess
import sys
from pathlib import Path

import jsonschema
from xdsl.backend.riscv.lowering.convert_riscv_scf_to_riscv_cf import ConvertRiscvScfToRiscvCfPass
from xdsl.backend.riscv.register_allocation import RegisterAllocatorLivenessBlockNaive
from xdsl.backend.riscv.register_stack import RiscvRegisterStack
from xdsl.context import Context
from xdsl.dialects import builtin, riscv, riscv_cf, riscv_func, riscv_scf, rv32
from xdsl.dialects.riscv.registers import IntRegisterType
from xdsl.interpreter import Interpreter
from xdsl.interpreters.riscv import RiscvFunctions
from xdsl.interpreters.riscv_cf import RiscvCfFunctions
from xdsl.interpreters.riscv_func import RiscvFuncFunctions
from xdsl.interpreters.riscv_scf import RiscvScfFunctions
from xdsl.interpreters.rv32 import Rv32Functions
from xdsl.parser import Parser

from assembly import assemble
from bridge import CALLEE_SAVED, CALLER_SAVED, MACHINE, RESERVED, Bridge, Json, register_of
from simulator import Simulator

ARGUMENTS = [(0, 1), (1, 7), (5, 3), (12, 18), (21, 13)]
DIALECTS = [
    builtin.Builtin,
    riscv.RISCV,
    riscv_cf.RISCV_Cf,
    riscv_func.RISCV_Func,
    riscv_scf.RISCV_Scf,
    rv32.RV32,
]


def functions_of(module: builtin.ModuleOp) -> list[riscv_func.FuncOp]:
    return [op for op in module.ops if isinstance(op, riscv_func.FuncOp)]


def allocate(command: str, module: builtin.ModuleOp) -> list[Json]:
    """One run allocates all the functions. Both documents are checked against their schemas."""
    lowered = module.clone()
    ConvertRiscvScfToRiscvCfPass().apply(Context(), lowered)
    functions = [Bridge(function).describe() for function in functions_of(lowered)]
    request = {"version": 1, "machine": MACHINE, "functions": functions}

    def alloc(*words: str, stdin: str = "") -> Json:
        done = subprocess.run(
            [command, "alloc", *words], input=stdin, stdout=subprocess.PIPE, text=True, check=True
        )
        return dict(json.loads(done.stdout))

    jsonschema.validate(request, alloc("--schema", "input"))
    response = alloc("--format", "json", "-", stdin=json.dumps(request))
    jsonschema.validate(response, alloc("--schema", "output"))
    return list(response["functions"])


def interpret(module: builtin.ModuleOp, name: str, arguments: tuple[int, ...]) -> int:
    interpreter = Interpreter(module, index_bitwidth=32)
    for functions in RiscvFunctions, Rv32Functions, RiscvCfFunctions, RiscvFuncFunctions, RiscvScfFunctions:
        interpreter.register_implementations(functions())
    (result,) = interpreter.call_op(name, tuple(builtin.IntegerAttr(value, 32) for value in arguments))
    return int(result.value.data)


def xdsl_count(function: riscv_func.FuncOp) -> str:
    """How many of the same registers xDSL's allocator takes. Both counts include the argument registers."""
    if len(function.body.blocks) > 1:
        return "refused: more than one block"
    allocatable = [IntRegisterType.from_name(name) for name in reversed(CALLER_SAVED + CALLEE_SAVED)]
    copy = function.clone()
    RegisterAllocatorLivenessBlockNaive(RiscvRegisterStack.get(allocatable)).allocate_func(copy)
    values = [value for op in copy.walk() for value in (*op.operands, *op.results)]
    values += [value for op in copy.walk() for region in op.regions for value in region.block.args]
    return str(len({*map(register_of, values)} - {*RESERVED}))


def main(command: str) -> None:
    context = Context()
    for dialect in DIALECTS:
        context.load_dialect(dialect)
    module = Parser(context, Path(__file__).with_name("functions.mlir").read_text()).parse_module()
    module.verify()
    allocated = allocate(command, module)
    simulator = Simulator([line for function in allocated for line in assemble(function)])

    print(f"{'function':<18}{'moves':>6}{'registers':>11}  xDSL's registers")
    for source, function in zip(functions_of(module), allocated, strict=True):
        name, used = function["name"], function["classes"]["x"]["used"]
        for pair in ARGUMENTS:
            arguments = pair[: len(source.function_type.inputs)]
            expected, actual = interpret(module, name, arguments), simulator.call(name, arguments)
            if actual != expected:
                sys.exit(f"{name}{arguments} gives {actual} after allocation, and {expected} before")
        print(f"{name:<18}{function['moves']:>6}{len(used):>11}  {xdsl_count(source)}")
    print(f"All {len(allocated) * len(ARGUMENTS)} runs give the results of xDSL's interpreter.")


if __name__ == "__main__":
    main(sys.argv[1])
