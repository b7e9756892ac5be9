//! `--print-after` and `--time-passes`. Both are unstable, and run on one thread.

use super::text::{columns, printable};
use crate::args::UnstableArgs;
use crate::terminal;
use std::fmt::Display;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use wasm_regcompact::Observer;

pub struct PassLog {
    print_after: Option<String>,
    time_passes: bool,
    began: Instant,
    state: Mutex<State>,
}

struct State {
    phase_began: Instant,
    /// In the order in which they first ran.
    phases: Vec<Phase>,
}

struct Phase {
    name: &'static str,
    time: Duration,
    has_ir: bool,
}

impl PassLog {
    pub fn new(args: &UnstableArgs) -> Self {
        let began = Instant::now();
        let state = Mutex::new(State { phase_began: began, phases: Vec::new() });
        Self { print_after: args.print_after.clone(), time_passes: args.time_passes, began, state }
    }

    fn prints_after(&self, phase: &str) -> bool {
        self.print_after
            .as_ref()
            .is_some_and(|wanted| [phase, "all"].iter().any(|name| wanted.eq_ignore_ascii_case(name)))
    }

    /// Prints the times, and warns if the pass to print never ran.
    pub fn print_results(&self) {
        let (total, state) = (self.began.elapsed(), self.state.lock().expect("no observer panics"));
        let passes: Vec<_> =
            state.phases.iter().filter(|phase| phase.has_ir).map(|phase| phase.name).collect();
        if let Some(wanted) =
            self.print_after.as_ref().filter(|_| !passes.iter().any(|name| self.prints_after(name)))
        {
            terminal::warn(format_args!("no pass called `{wanted}` ran; these did: {}", passes.join(", ")));
        }
        if self.time_passes {
            let rest = total.saturating_sub(state.phases.iter().map(|phase| phase.time).sum());
            let times = state.phases.iter().map(|phase| (phase.name, phase.time));
            let rows =
                times.chain([("files, checks and reports", rest), ("total", total)]).map(|(name, time)| {
                    let percent = 100.0 * time.div_duration_f64(total);
                    [name.to_owned(), format!("{:.1}", time.as_secs_f64() * 1000.0), format!("{percent:.1}")]
                });
            terminal::print_stderr(&columns(["phase", "ms", "%"], rows.collect(), &[0]));
        }
    }
}

impl Observer for PassLog {
    fn start(&self) {
        self.state.lock().expect("no observer panics").phase_began = Instant::now();
    }

    fn finish(&self, name: &'static str, ir: Option<(u32, &dyn Display)>) {
        let ended = Instant::now();
        if let Some((function, ir)) = ir.filter(|_| self.prints_after(name)) {
            let lines: String = ir.to_string().lines().map(|line| format!("{}\n", printable(line))).collect();
            terminal::print_stderr(&format!(";; function {function}, after {name}\n{lines}"));
        }
        let mut state = self.state.lock().expect("no observer panics");
        let time = ended.saturating_duration_since(state.phase_began);
        match state.phases.iter_mut().find(|phase| phase.name == name) {
            Some(phase) => phase.time += time,
            None => state.phases.push(Phase { name, time, has_ir: ir.is_some() }),
        }
        state.phase_began = if self.print_after.is_some() { Instant::now() } else { ended };
    }
}
