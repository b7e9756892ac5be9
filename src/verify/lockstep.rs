//! Keeps an instance of each module in the same state, call after call, until they differ.
//!
//! Outcomes and host calls are compared at once. Large state is compared only every few calls, and a
//! mismatch there is traced to its call by a replay. A call without a verdict leaves the two instances
//! at different points, so they are rebuilt by a replay of the calls before it.

use super::Side;
use super::imports::Linkage;
use super::machine::{Call, Depth, Ending, Machine, Observation};
use super::plan::{Plan, SIDES};
use super::report::{Mismatch, Stop};
use super::seeded_heap::SeededHeap;
use std::sync::Arc;
use wasmtime::Trap;

/// State of up to this weight is compared after every call, and larger state that much less often.
const BYTES_PER_CALL: usize = 4 << 20;

/// Something done to both instances.
#[derive(Clone)]
enum Step<'a> {
    Call(Call<'a>),
    Write { address: usize, bytes: Arc<[u8]> },
    SetStackPointer { address: usize },
}

/// A state of both modules, as the steps that lead to it. Unlike instances, threads can share it.
#[derive(Clone)]
pub(super) struct Checkpoint<'a> {
    plan: &'a Plan,
    linkage: Linkage<'a>,
    /// Every step that gave a verdict, with its text for the report.
    history: Vec<(Step<'a>, String)>,
    /// How many of those have had the state after them compared.
    compared: usize,
}

impl<'a> Checkpoint<'a> {
    /// New instances that have been through these steps.
    pub fn restore(&self) -> Result<Lockstep<'a>, Stop> {
        let machines = instantiate(self.plan, self.linkage)?;
        let mut lockstep = Lockstep { checkpoint: self.clone(), machines, differing_call: None };
        self.history.iter().try_for_each(|(step, _)| lockstep.repeat(step))?;
        Ok(lockstep)
    }
}

pub(super) struct Lockstep<'a> {
    checkpoint: Checkpoint<'a>,
    machines: [Machine<'a>; 2],
    /// The call that showed a difference.
    pub differing_call: Option<Call<'a>>,
}

impl<'a> Lockstep<'a> {
    pub fn new(plan: &'a Plan, linkage: Linkage<'a>) -> Result<Self, Stop> {
        Checkpoint { plan, linkage, history: Vec::new(), compared: 0 }.restore()
    }

    pub fn checkpoint(&self) -> &Checkpoint<'a> {
        &self.checkpoint
    }

    /// Compares all the state of new instances, whether or not code can write it.
    pub fn compare_initial_state(&mut self) -> Result<(), Stop> {
        self.compare(Depth::All).map_err(|mismatch| mismatch.after("instantiation", Vec::new()))
    }

    fn repeat(&mut self, step: &Step<'a>) -> Result<(), Stop> {
        for machine in &mut self.machines {
            match step {
                Step::Write { address, bytes } => machine.write(*address, bytes),
                Step::SetStackPointer { address } => machine.set_stack_pointer(*address),
                Step::Call(call) => {
                    let Observation { call, ending, outcome, .. } = machine.call(call);
                    if ending == Ending::Undecided {
                        return Err(Stop::Obstacle(format!("{call} could not be repeated: {outcome}")));
                    }
                }
            }
        }
        Ok(())
    }

    pub fn locate_heap(&self) -> SeededHeap {
        self.machines[0].locate_heap()
    }

    pub fn weight(&self) -> usize {
        self.machines[0].weight()
    }

    /// Writes seeded data, and puts the stack in the middle of it if there is none yet.
    pub fn seed_heap(&mut self, address: usize, bytes: Arc<[u8]>) -> Result<(), Stop> {
        if self.checkpoint.plan.same_declarations && self.machines[0].unset_stack_pointer().is_some() {
            let address = address + bytes.len() / 2;
            self.apply(
                Step::SetStackPointer { address },
                format!("(the stack pointer set to {address:#x})"),
            )?;
        }
        self.apply(Step::Write { address, bytes }, format!("(seeded data written at {address:#x})"))
    }

    fn apply(&mut self, step: Step<'a>, shown: String) -> Result<(), Stop> {
        self.repeat(&step)?;
        self.checkpoint.history.push((step, shown));
        Ok(())
    }

    /// Makes a call on both. Its verdict is provisional until [`Self::compare_written_state`].
    pub fn call(&mut self, call: Call<'a>) -> Result<Observation, Stop> {
        let first = self.machines[0].call(&call);
        if !first.ending.is_verdict() {
            return self.rewind(first);
        }
        let second = self.machines[1].call(&call);
        if !second.ending.is_verdict() {
            return self.rewind(second);
        }
        self.checkpoint.history.push((Step::Call(call), first.call.clone()));
        if let Err(mismatch) = first.compare(&second).and_then(|()| self.compare(Depth::WatchedGlobals)) {
            return Err(self.difference_at(self.checkpoint.history.len() - 1, mismatch));
        }
        if self.checkpoint.history.len() - self.checkpoint.compared >= self.weight().div_ceil(BYTES_PER_CALL)
        {
            self.compare_written_state()?;
        }
        Ok(first)
    }

    fn rewind(&mut self, observation: Observation) -> Result<Observation, Stop> {
        *self = self.checkpoint.restore()?;
        Ok(observation)
    }

    /// Compares the state that calls have written since the last time.
    pub fn compare_written_state(&mut self) -> Result<(), Stop> {
        if self.checkpoint.compared == self.checkpoint.history.len() {
            return Ok(());
        }
        let Err(mismatch) = self.compare(Depth::Writable) else {
            self.checkpoint.compared = self.checkpoint.history.len();
            return Ok(());
        };
        let last = self.checkpoint.history.len() - 1;
        let mut agreed = self.checkpoint.clone();
        agreed.history.truncate(agreed.compared);
        let mut replay = agreed.restore()?;
        for position in self.checkpoint.compared..last {
            replay.repeat(&self.checkpoint.history[position].0)?;
            if let Err(earlier) = replay.compare(Depth::Writable) {
                return Err(self.difference_at(position, earlier));
            }
        }
        Err(self.difference_at(last, mismatch))
    }

    fn compare(&mut self, depth: Depth) -> Result<(), Mismatch> {
        let [first, second] = &mut self.machines;
        first.compare(second, depth)
    }

    fn difference_at(&mut self, position: usize, mismatch: Mismatch) -> Stop {
        let (step, shown) = &self.checkpoint.history[position];
        if let Step::Call(call) = step {
            self.differing_call = Some(call.clone());
        }
        mismatch.after(
            shown,
            self.checkpoint.history[..position].iter().map(|(_, shown)| shown.clone()).collect(),
        )
    }
}

fn instantiate<'a>(plan: &'a Plan, linkage: Linkage<'a>) -> Result<[Machine<'a>; 2], Stop> {
    let failure =
        |side: Side, error| Stop::because(format_args!("the {side} module cannot be instantiated"), error);
    let one_traps =
        |sides| Mismatch { subject: "the outcome".into(), sides }.after("instantiation", Vec::new());
    let traps = |error: &wasmtime::Error| {
        error.downcast_ref().is_some_and(|trap| !matches!(trap, Trap::OutOfFuel | Trap::AllocationTooLarge))
    };
    match SIDES.map(|side| Machine::new(plan, side, linkage)) {
        [Ok(first), Ok(second)] => Ok([first, second]),
        [Err(error), Ok(_)] if traps(&error) => Err(one_traps([error.to_string(), "succeeded".into()])),
        [Ok(_), Err(error)] if traps(&error) => Err(one_traps(["succeeded".into(), error.to_string()])),
        [Err(error), _] => Err(failure(Side::First, error)),
        [_, Err(error)] => Err(failure(Side::Second, error)),
    }
}
