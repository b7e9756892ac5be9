//! Restates a generated SSA function for regalloc2, with the same blocks, instructions and constraints.

use regalloc2::{
    Block, Inst, InstRange, MachineEnv, OperandConstraint, OperandKind, OperandPos, PReg, PRegSet, RegClass,
    VReg,
};
use wasm_regcompact_regalloc::{Constraint, Function, Operand, Register, Value};

/// Caller-saved registers are preferred, as in Cranelift.
pub fn environment(registers: u32, caller_saved: u32) -> MachineEnv {
    let set = |indices: std::ops::Range<u32>| {
        let registers = indices.map(|index| PReg::new(index as usize, RegClass::Int));
        [registers.collect(), PRegSet::empty(), PRegSet::empty()]
    };
    MachineEnv {
        preferred_regs_by_class: set(0..caller_saved),
        non_preferred_regs_by_class: set(caller_saved..registers),
        scratch_by_class: [None; 3],
        fixed_stack_slots: Vec::new(),
    }
}

struct BlockData {
    instructions: InstRange,
    successors: Vec<Block>,
    predecessors: Vec<Block>,
    parameters: Vec<VReg>,
    arguments: Vec<Vec<VReg>>,
}

struct InstData {
    operands: Vec<regalloc2::Operand>,
    clobbers: PRegSet,
    is_branch: bool,
    is_return: bool,
    weight: u32,
}

pub struct Input {
    blocks: Vec<BlockData>,
    instructions: Vec<InstData>,
    values: usize,
}

fn vreg(value: Value) -> VReg {
    VReg::new(value.index(), RegClass::Int)
}

fn preg(register: Register) -> PReg {
    PReg::new(register.index() as usize, RegClass::Int)
}

fn operands(ours: &[Operand]) -> Vec<regalloc2::Operand> {
    let mut theirs = Vec::new();
    for operand in ours {
        let mut constraint = match operand.constraint() {
            Constraint::Register(register) => OperandConstraint::FixedReg(preg(register)),
            _ => OperandConstraint::Reg,
        };
        if let Some(value) = operand.read() {
            theirs.push(regalloc2::Operand::new(
                vreg(value),
                constraint,
                OperandKind::Use,
                OperandPos::Early,
            ));
            constraint = OperandConstraint::Reuse(theirs.len() - 1);
        }
        if let Some(value) = operand.written() {
            theirs.push(regalloc2::Operand::new(vreg(value), constraint, OperandKind::Def, OperandPos::Late));
        }
    }
    theirs
}

impl Input {
    pub fn new(function: &Function) -> Self {
        let mut input =
            Self { blocks: Vec::new(), instructions: Vec::new(), values: function.values().len() };
        let vregs = |values: &[Value]| values.iter().copied().map(vreg).collect::<Vec<_>>();
        for block in function.blocks() {
            let (start, successors) = (Inst::new(input.instructions.len()), function.successors(block));
            for instruction in function.instructions(block) {
                let is_last = function.instructions(block).last() == Some(instruction);
                input.instructions.push(InstData {
                    operands: operands(function.operands(*instruction)),
                    clobbers: function.clobbers(*instruction).iter().copied().map(preg).collect(),
                    is_branch: is_last && !successors.is_empty(),
                    is_return: is_last && successors.is_empty(),
                    weight: function.weight(block),
                });
            }
            input.blocks.push(BlockData {
                instructions: InstRange::new(start, Inst::new(input.instructions.len())),
                successors: successors.iter().map(|to| Block::new(to.index())).collect(),
                predecessors: Vec::new(),
                parameters: vregs(function.parameters(block)),
                arguments: (0..successors.len())
                    .map(|position| vregs(function.arguments(block, position)))
                    .collect(),
            });
        }
        for from in function.blocks() {
            for to in function.successors(from) {
                input.blocks[to.index()].predecessors.push(Block::new(from.index()));
            }
        }
        input
    }

    pub fn weight(&self, instruction: Inst) -> u32 {
        self.instructions[instruction.index()].weight
    }
}

impl regalloc2::Function for Input {
    fn num_insts(&self) -> usize {
        self.instructions.len()
    }

    fn num_blocks(&self) -> usize {
        self.blocks.len()
    }

    fn entry_block(&self) -> Block {
        Block::new(0)
    }

    fn block_insns(&self, block: Block) -> InstRange {
        self.blocks[block.index()].instructions
    }

    fn block_succs(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].successors
    }

    fn block_preds(&self, block: Block) -> &[Block] {
        &self.blocks[block.index()].predecessors
    }

    fn block_params(&self, block: Block) -> &[VReg] {
        &self.blocks[block.index()].parameters
    }

    fn is_ret(&self, instruction: Inst) -> bool {
        self.instructions[instruction.index()].is_return
    }

    fn is_branch(&self, instruction: Inst) -> bool {
        self.instructions[instruction.index()].is_branch
    }

    fn branch_blockparams(&self, block: Block, _: Inst, position: usize) -> &[VReg] {
        &self.blocks[block.index()].arguments[position]
    }

    fn inst_operands(&self, instruction: Inst) -> &[regalloc2::Operand] {
        &self.instructions[instruction.index()].operands
    }

    fn inst_clobbers(&self, instruction: Inst) -> PRegSet {
        self.instructions[instruction.index()].clobbers
    }

    fn num_vregs(&self) -> usize {
        self.values
    }

    fn spillslot_size(&self, _: RegClass) -> usize {
        1
    }
}
