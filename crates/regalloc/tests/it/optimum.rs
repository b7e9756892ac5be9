//! Finds the cheapest moves for a small function by exhaustive search. It shares no code with the allocator.
//!
//! A state is the set of values in each register. The search takes every copy and swap at every point, and every
//! register for every output. For a loop, it tries every state at the header.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use wasm_regcompact_regalloc::{Allocation, Block, Constraint, Function, Instruction, Move, Register, Value};

use crate::fuzzing::liveness::Liveness;

pub const MOST_REGISTERS: usize = 4;
const SWAP_COST: u64 = 3;

/// A bit for each value, in each register.
type State = [u32; MOST_REGISTERS];
/// The least cost at which each state is reached.
type Costs = HashMap<State, u64>;

/// The moves of an allocation, each counted by the weight of its block or of the lighter end of its edge.
pub fn weighted_moves(function: &Function, allocation: &Allocation) -> u64 {
    let size = |step: &Move| if matches!(step, Move::Swap { .. }) { SWAP_COST } else { 1 };
    let cost = |moves: &[Move], weight: u32| moves.iter().map(size).sum::<u64>() * u64::from(weight);
    let of_block = |block| {
        let weight = function.weight(block);
        let inside = function.instructions(block).iter().map(|&at| cost(allocation.moves_before(at), weight));
        let edges = function.successors(block).iter().enumerate();
        inside
            .chain(edges.map(move |(position, &to)| {
                cost(allocation.moves_to_successor(block, position), weight.min(function.weight(to)))
            }))
            .sum::<u64>()
    };
    function.blocks().map(of_block).sum()
}

/// The least weighted moves within `registers`, for a function of one block or of `Control::OneLoop`. `None` if they
/// cost more than `bound`.
pub fn cheapest_moves(function: &Function, registers: &[Register], bound: u64) -> Option<u64> {
    let search = Search { function, registers, bound, liveness: Liveness::new(function) };
    let blocks: Vec<_> = function.blocks().collect();
    let after_entry = search.block(blocks[0], Costs::from([(State::default(), 0)]));
    let &[entry, header, body, exit] = &blocks[..] else { return after_entry.into_values().min() };

    let mut at_header = BTreeMap::new();
    for (state, cost) in search.edge(entry, header, after_entry) {
        for part in parts(state)
            .into_iter()
            .filter(|part| has_all(part, bits(&search.liveness.live_in[header.index()])))
        {
            at_header.entry(part).and_modify(|least| *least = cost.min(*least)).or_insert(cost);
        }
    }
    let mut exit_costs = HashMap::new();
    let mut total = |(start, cost): (State, u64)| {
        let with_exit =
            search.block(header, Costs::from([(start, cost)])).into_iter().filter_map(|(state, cost)| {
                let leave = || {
                    search
                        .block(exit, search.edge(header, exit, Costs::from([(state, 0)])))
                        .into_values()
                        .min()
                };
                Some((state, cost + (*exit_costs.entry(state).or_insert_with(leave))?))
            });
        let after_body = search.block(body, search.edge(header, body, with_exit.collect()));
        let back = search.edge(body, header, after_body).into_iter();
        back.filter(|(state, _)| state.iter().zip(start).all(|(has, needs)| has & needs == needs))
            .map(|(_, cost)| cost)
            .min()
    };
    at_header.into_iter().filter_map(&mut total).min()
}

fn bit(value: Value) -> u32 {
    1 << value.index()
}

fn bits(values: &BTreeSet<Value>) -> u32 {
    values.iter().copied().map(bit).sum()
}

fn has_all(state: &State, values: u32) -> bool {
    state.iter().fold(0, |all, held| all | held) & values == values
}

/// Every state that forgets some of what `state` holds.
fn parts(state: State) -> Vec<State> {
    let mut all = vec![state];
    for (register, value) in
        (0..MOST_REGISTERS).flat_map(|register| (0..32).map(move |value| (register, 1 << value)))
    {
        for index in 0..if state[register] & value == 0 { 0 } else { all.len() } {
            all.push(all[index]);
            all[index][register] &= !value;
        }
    }
    all
}

struct Search<'a> {
    function: &'a Function,
    registers: &'a [Register],
    bound: u64,
    liveness: Liveness,
}

impl Search<'_> {
    /// Records a state, less its dead values, if it has the live ones and is cheaper than before.
    fn reach(&self, costs: &mut Costs, state: State, cost: u64, live: u32) -> bool {
        let state = state.map(|held| held & live);
        let is_better =
            cost <= self.bound && has_all(&state, live) && costs.get(&state).is_none_or(|&old| cost < old);
        if is_better {
            costs.insert(state, cost);
        }
        is_better
    }

    fn with_moves(&self, mut costs: Costs, weight: u32) -> Costs {
        let mut waiting: Vec<_> = costs.keys().copied().collect();
        while let Some(state) = waiting.pop() {
            let (cost, live) = (costs[&state], state.iter().fold(0, |all, held| all | held));
            let count = self.registers.len();
            for (from, to) in
                (0..count * count).map(|pair| (pair / count, pair % count)).filter(|(from, to)| from != to)
            {
                let (mut copied, mut swapped) = (state, state);
                copied[to] = state[from];
                swapped.swap(from, to);
                for (next, size) in [(copied, 1), (swapped, SWAP_COST)] {
                    if self.reach(&mut costs, next, cost + size * u64::from(weight), live) {
                        waiting.push(next);
                    }
                }
            }
        }
        costs
    }

    fn edge(&self, from: Block, to: Block, costs: Costs) -> Costs {
        let function = self.function;
        let position = function.successors(from).iter().position(|&next| next == to).unwrap();
        let pairs = function.parameters(to).iter().zip(function.arguments(from, position));
        let rename = |held: u32| {
            let bind = |new: u32, (&parameter, &argument)| match held & bit(argument) {
                0 => new & !bit(parameter),
                _ => new | bit(parameter),
            };
            pairs.clone().fold(held, bind)
        };
        let (mut arrived, live) = (Costs::new(), bits(&self.liveness.live_in[to.index()]));
        for (state, cost) in costs {
            self.reach(&mut arrived, state.map(rename), cost, live);
        }
        self.with_moves(arrived, function.weight(from).min(function.weight(to)))
    }

    fn block(&self, block: Block, mut costs: Costs) -> Costs {
        for &instruction in self.function.instructions(block) {
            for (state, cost) in self.with_moves(std::mem::take(&mut costs), self.function.weight(block)) {
                for next in self.execute(instruction, state) {
                    self.reach(&mut costs, next, cost, bits(&self.liveness.after[&instruction]));
                }
            }
        }
        costs
    }

    /// The states after an instruction that has no early output.
    fn execute(&self, instruction: Instruction, before: State) -> Vec<State> {
        let is_clobbered =
            |index: usize| self.function.clobbers(instruction).contains(&self.registers[index]);
        let kept: State =
            std::array::from_fn(
                |at| if at < self.registers.len() && !is_clobbered(at) { before[at] } else { 0 },
            );
        // Each outcome, and the registers that its outputs have taken.
        let mut outcomes = vec![(kept, 0_u32)];
        for operand in self.function.operands(instruction) {
            let is_allowed = |&index: &usize| match operand.constraint() {
                Constraint::Register(fixed) => self.registers[index] == fixed,
                _ => operand.written().is_none() || !is_clobbered(index),
            };
            let holds_input =
                |&index: &usize| operand.read().is_none_or(|value| before[index] & bit(value) != 0);
            let choices: Vec<_> = (0..self.registers.len()).filter(is_allowed).filter(holds_input).collect();
            let Some(value) = operand.written() else {
                outcomes.retain(|_| !choices.is_empty());
                continue;
            };
            let write = |&(state, taken): &(State, u32)| {
                choices.iter().filter(move |&&index| taken >> index & 1 == 0).map(move |&index| {
                    let mut state = state.map(|held| held & !bit(value));
                    state[index] = bit(value);
                    (state, taken | 1 << index)
                })
            };
            outcomes = outcomes.iter().flat_map(write).collect();
        }
        outcomes.into_iter().map(|(state, _)| state).collect()
    }
}
