"""Turns an allocated function into RISC-V assembly: the moves, the edges, the prologue and the epilogue."""

from collections.abc import Iterator

from bridge import CALLEE_SAVED, Json

# A mnemonic and its operands, or "label" and a name.
Line = tuple[str, ...]

WORD = 4
STACK_ALIGNMENT = 16


def moves(steps: list[Json]) -> Iterator[Line]:
    for step in steps:
        if step["kind"] == "copy":
            yield "mv", step["to"], step["from"]
        else:
            a, b = step["registers"]
            yield from [("xor", a, a, b), ("xor", b, a, b), ("xor", a, a, b)]


def assemble(function: Json) -> Iterator[Line]:
    saved = [register for register in function["classes"]["x"]["used"] if register in CALLEE_SAVED]
    if any(it["op"] == "call" for block in function["blocks"] for it in block["instructions"]):
        saved.append("ra")
    frame = -(-WORD * len(saved) // STACK_ALIGNMENT) * STACK_ALIGNMENT

    yield "label", function["name"]
    if saved:
        yield "addi", "sp", "sp", str(-frame)
    yield from (("sw", register, "sp", str(WORD * slot)) for slot, register in enumerate(saved))
    for block in function["blocks"]:
        yield "label", block["name"]
        taken = f"{block['name']}.taken"
        for instruction in block["instructions"]:
            yield from moves(instruction["moves"])
            match instruction["op"], instruction["operands"]:
                case (None | "args" | "j", _):
                    pass
                case ("call", [callee, *_]):
                    yield "call", callee
                case ("ret", _):
                    yield from (
                        ("lw", register, "sp", str(WORD * slot)) for slot, register in enumerate(saved)
                    )
                    if saved:
                        yield "addi", "sp", "sp", str(frame)
                    yield ("ret",)
                case (op, operands) if instruction is block["instructions"][-1]:
                    yield op, *operands, taken
                case (op, operands):
                    yield op, *operands
        # The last edge is the one that falls through. Each has a place of its own for its moves.
        for position, edge in enumerate(reversed(block["successors"])):
            if position > 0:
                yield "label", taken
            yield from moves(edge["moves"])
            yield "j", edge["block"]
