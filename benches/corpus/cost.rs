//! The CPU time and peak memory of a command.
//!
//! A child's peak starts from that of its parent, which here holds whole modules. So the benchmark starts
//! a fresh copy of itself as a probe, and the probe starts the command.

use anyhow::{Context, Result, ensure};
use std::env;
use std::process::{Command, Stdio};
use wait4::Wait4;

const PROBE_FLAG: &str = "--probe";

#[derive(Clone, Copy)]
pub struct Cost {
    /// User and system time together.
    pub seconds: f64,
    pub peak_mib: f64,
}

pub fn measure(command: &Command) -> Result<Cost> {
    let mut probe = Command::new(env::current_exe()?);
    probe.arg(PROBE_FLAG).arg(command.get_program()).args(command.get_args());
    let output = probe.envs(command.get_envs().filter_map(|(name, value)| Some((name, value?)))).output()?;
    let errors = String::from_utf8_lossy(&output.stderr);
    let program = command.get_program().display();
    ensure!(output.status.success(), "{program} failed: {}", errors.lines().next().unwrap_or_default());
    let (seconds, peak_mib) = str::from_utf8(&output.stdout)?.trim().split_once(' ').context("no figures")?;
    Ok(Cost { seconds: seconds.parse()?, peak_mib: peak_mib.parse()? })
}

/// If this process is a probe, runs its command and prints the cost.
pub fn serve_as_probe() -> Option<Result<()>> {
    let mut words = env::args_os().skip(1);
    words.next().filter(|word| word == PROBE_FLAG)?;
    let mut command = Command::new(words.next()?);
    Some(probe(command.args(words)))
}

fn probe(command: &mut Command) -> Result<()> {
    let used = command.stdout(Stdio::null()).spawn()?.wait4()?;
    ensure!(used.status.success(), "{}", used.status);
    let seconds = (used.rusage.utime + used.rusage.stime).as_secs_f64();
    println!("{seconds} {}", used.rusage.maxrss as f64 / f64::from(1 << 20));
    Ok(())
}
