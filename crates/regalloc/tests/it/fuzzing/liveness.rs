//! Liveness by plain iteration over sets, for the exhaustive searches. It shares no code with the allocator.

use std::collections::{BTreeMap, BTreeSet};

use wasm_regcompact_regalloc::{Block, Function, Instruction, Operand, Value};

/// A value is live where a later read needs it and some path has written it. An unreachable block stands alone.
pub struct Liveness {
    /// After the parameters and phis are written.
    pub live_in: Vec<BTreeSet<Value>>,
    pub after: BTreeMap<Instruction, BTreeSet<Value>>,
    pub reachable: BTreeSet<Block>,
}

/// The destination and the source of each parameter and phi, on one edge.
pub fn edge_pairs(function: &Function, from: Block, position: usize) -> Vec<(Value, Value)> {
    let to = function.successors(from)[position];
    let arguments = function.arguments(from, position).iter().copied();
    let of_phis = function
        .phis(to)
        .map(|(value, incoming)| (value, incoming.iter().find(|it| it.0 == from).unwrap().1));
    function.parameters(to).iter().copied().zip(arguments).chain(of_phis).collect()
}

impl Liveness {
    pub fn new(function: &Function) -> Self {
        let written_in = written_on_entry(function);
        let reachable: BTreeSet<_> = written_in.keys().copied().collect();
        let mut liveness = Self {
            live_in: vec![BTreeSet::new(); function.blocks().len()],
            after: BTreeMap::new(),
            reachable,
        };
        while liveness.propagate(function) {}
        for block in function.blocks() {
            let mut written = written_in.get(&block).cloned().unwrap_or_default();
            liveness.live_in[block.index()].retain(|value| written.contains(value));
            for instruction in function.instructions(block) {
                written.extend(function.operands(*instruction).iter().filter_map(Operand::written));
                liveness.after.get_mut(instruction).unwrap().retain(|value| written.contains(value));
            }
        }
        liveness
    }

    /// Returns whether anything changed.
    fn propagate(&mut self, function: &Function) -> bool {
        let before = self.live_in.clone();
        for block in function.blocks() {
            let mut live = BTreeSet::new();
            for (position, to) in
                function.successors(block).iter().enumerate().filter(|_| self.reachable.contains(&block))
            {
                let pairs = edge_pairs(function, block, position);
                live.extend(
                    before[to.index()].iter().filter(|&&value| pairs.iter().all(|pair| pair.0 != value)),
                );
                live.extend(pairs.iter().map(|pair| pair.1));
            }
            for &instruction in function.instructions(block).iter().rev() {
                self.after.insert(instruction, live.clone());
                let operands = function.operands(instruction);
                live.retain(|&value| operands.iter().all(|operand| operand.written() != Some(value)));
                live.extend(operands.iter().filter_map(Operand::read));
            }
            self.live_in[block.index()] = live;
        }
        self.live_in != before
    }
}

/// For each reachable block, the values that some path to it writes.
fn written_on_entry(function: &Function) -> BTreeMap<Block, BTreeSet<Value>> {
    let mut entries: BTreeMap<_, BTreeSet<_>> =
        function.blocks().take(1).map(|entry| (entry, BTreeSet::new())).collect();
    loop {
        let before = entries.clone();
        for (&block, written) in &before {
            let operands = function.instructions(block).iter().flat_map(|&at| function.operands(at));
            let at_exit: BTreeSet<_> =
                written.iter().copied().chain(operands.filter_map(Operand::written)).collect();
            for (position, &to) in function.successors(block).iter().enumerate() {
                let on_edge = edge_pairs(function, block, position).into_iter().map(|pair| pair.0);
                entries.entry(to).or_default().extend(at_exit.iter().copied().chain(on_edge));
            }
        }
        if entries == before {
            return entries;
        }
    }
}
