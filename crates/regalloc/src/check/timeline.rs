//! A function and its allocation as numbered steps, with the steps that write each register and each value.

use std::ops::Range;

use crate::entity::{Entity, EntityVec, Lists, entity};
use crate::model::cfg::Cfg;
use crate::model::edges::EdgeCopies;
use crate::{Allocation, Block, Function, Instruction, Move, Place, Register, Value};

entity! {
    /// Writes that happen at once.
    pub(super) struct Step
}

entity! {
    /// A register, by its position among those that the allocation uses.
    pub(super) struct UsedRegister
}

/// What a write puts in a register.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Contents {
    Destroyed,
    Output(Value),
    MovedFrom(UsedRegister),
}

/// The steps of a block or of an edge, which run straight through.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Stretch {
    pub steps: Range<Step>,
    /// The block, or the source of the edge.
    pub block: Block,
    pub is_edge: bool,
}

pub(super) struct Read {
    /// The steps of its block or edge that come before it.
    pub after: Stretch,
    pub register: UsedRegister,
    pub value: Value,
    pub place: Place,
}

#[derive(Default)]
pub(super) struct Timeline {
    /// In reverse postorder, so that the first wrong one is nearest the cause.
    pub reads: Vec<Read>,
    pub register_writes: Lists<UsedRegister, (Step, Contents)>,
    /// Each with the value that it copies, unless it is an output.
    pub value_writes: Lists<Value, (Step, Option<Value>)>,
    pub steps_of: EntityVec<Block, Range<Step>>,
    /// What runs just before each block: an edge that has steps, or else its source.
    pub entries: EntityVec<Block, Vec<Stretch>>,
}

impl Timeline {
    /// Every register of an operand with a value, or of a move, must be among the used ones.
    pub fn new(function: &Function, allocation: &Allocation, copies: &EdgeCopies) -> Self {
        let (first, blocks) = (Step::new(0), function.blocks.len());
        let current = Stretch { steps: first..first, block: Block::new(0), is_edge: false };
        let (reads, to_registers, to_values) = (Vec::new(), Vec::new(), Vec::new());
        let mut recorder = Recorder { function, allocation, current, reads, to_registers, to_values };
        let (mut steps_of, mut entries) =
            (EntityVec::filled(blocks, first..first), EntityVec::filled(blocks, Vec::new()));
        for block in Cfg::new(function).reverse_postorder {
            recorder.start(block, false);
            function.instructions(block).iter().for_each(|&instruction| recorder.instruction(instruction));
            let whole = recorder.current.clone();
            for (position, &to) in function.successors(block).iter().enumerate() {
                recorder.start(block, true);
                recorder.moves(allocation.moves_to_successor(block, position), Place::Edge(block, position));
                recorder.copy(copies.on(block, position).iter().copied());
                let entry = if recorder.current.steps.is_empty() { &whole } else { &recorder.current };
                if entries[to].last() != Some(entry) {
                    entries[to].push(entry.clone());
                }
            }
            steps_of[block] = whole.steps;
        }
        let mut timeline = Self { reads: recorder.reads, steps_of, entries, ..Self::default() };
        timeline.register_writes.group(allocation.used.len(), recorder.to_registers.iter().copied());
        timeline.value_writes.group(function.values.len(), recorder.to_values.iter().copied());
        timeline
    }
}

struct Recorder<'a> {
    function: &'a Function,
    allocation: &'a Allocation,
    /// Its end is the step that writes now belong to.
    current: Stretch,
    reads: Vec<Read>,
    to_registers: Vec<(UsedRegister, (Step, Contents))>,
    to_values: Vec<(Value, (Step, Option<Value>))>,
}

impl Recorder<'_> {
    fn start(&mut self, block: Block, is_edge: bool) {
        self.current = Stretch { steps: self.current.steps.end..self.current.steps.end, block, is_edge };
    }

    fn end_step(&mut self) {
        self.current.steps.end = Step::new(self.current.steps.end.index() + 1);
    }

    fn used(&self, register: Register) -> Option<UsedRegister> {
        self.allocation.used.binary_search(&register).ok().map(UsedRegister::new)
    }

    fn read(&mut self, register: Register, value: Value, place: Place) -> UsedRegister {
        let register = self.used(register).expect("the constraints were checked first");
        self.reads.push(Read { after: self.current.clone(), register, value, place });
        register
    }

    /// A clobber may name a register that nothing reads.
    fn write(&mut self, register: Register, contents: Contents) {
        self.to_registers.extend(self.used(register).map(|used| (used, (self.current.steps.end, contents))));
    }

    fn moves(&mut self, moves: &[Move], place: Place) {
        for step in moves {
            for (value, from, to) in step.transfers() {
                let from = self.read(from, value, place);
                self.write(to, Contents::MovedFrom(from));
            }
            self.end_step();
        }
    }

    fn copy(&mut self, pairs: impl Iterator<Item = (Value, Value)>) {
        let (step, earlier) = (self.current.steps.end, self.to_values.len());
        self.to_values.extend(pairs.map(|(to, from)| (to, (step, Some(from)))));
        if self.to_values.len() > earlier {
            self.end_step();
        }
    }

    fn instruction(&mut self, instruction: Instruction) {
        let Self { function, allocation, .. } = *self;
        self.moves(allocation.moves_before(instruction), Place::Instruction(instruction));
        let operands = || function.operands(instruction).iter().zip(allocation.registers(instruction));
        operands()
            .filter(|(operand, _)| operand.early)
            .for_each(|(_, &at)| self.write(at, Contents::Destroyed));
        self.end_step();
        for (position, (operand, &at)) in operands().enumerate() {
            if let Some(value) = operand.read {
                self.read(at, value, Place::Operand(instruction, position));
            }
        }
        if function.is_copy(instruction) {
            return self.copy(operands().filter_map(|(operand, _)| operand.written.zip(operand.read)));
        }
        function.clobbers(instruction).iter().for_each(|&at| self.write(at, Contents::Destroyed));
        self.end_step();
        for (value, at) in operands().filter_map(|(operand, &at)| Some((operand.written?, at))) {
            self.write(at, Contents::Output(value));
            self.to_values.push((value, (self.current.steps.end, None)));
        }
        self.end_step();
    }
}
