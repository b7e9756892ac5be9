//! A progress bar that appears only on a terminal, and only once a step has run for a while.

use crate::terminal::text::{printable, shorten};
use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use std::io::{self, IsTerminal};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

/// A step that ends sooner shows nothing.
const DELAY: Duration = Duration::from_millis(400);
const TICK: Duration = Duration::from_millis(100);

/// One step of a run. Dropping it clears the line.
pub struct Progress(Option<Watched>);

struct Watched {
    bar: ProgressBar,
    stop: Sender<()>,
    painter: JoinHandle<()>,
}

impl Progress {
    /// Starts a step such as "compacting" on the named file.
    pub fn start(verb: &str, name: &str, quiet: bool) -> Self {
        if quiet || !io::stderr().is_terminal() {
            return Self(None);
        }
        let name = name.rsplit(std::path::is_separator).next().unwrap_or(name);
        let bar = ProgressBar::hidden().with_message(format!("{verb} {}", shorten(&printable(name), 40)));
        let (stop, stopped) = mpsc::channel();
        let painted = bar.clone();
        let painter = thread::spawn(move || {
            let mut wait = DELAY;
            while stopped.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                painted.set_style(style(painted.length().is_some()));
                if wait == DELAY {
                    painted.set_draw_target(ProgressDrawTarget::stderr());
                }
                painted.tick();
                wait = TICK;
            }
        });
        Self(Some(Watched { bar, stop, painter }))
    }

    /// Takes the work done and the total, from any thread. `None` if nobody is watching.
    pub fn callback(&self) -> Option<impl Fn(u64, u64) + Send + Sync + use<>> {
        let bar = self.0.as_ref()?.bar.clone();
        Some(move |done, total| {
            bar.update(|state| {
                state.set_len(total);
                // Threads report out of order.
                state.set_pos(state.pos().max(done));
            })
        })
    }
}

fn style(measurable: bool) -> ProgressStyle {
    let template =
        if measurable { "{msg} [{wide_bar}] {percent:>3}% {elapsed}" } else { "{msg} {spinner} {elapsed}" };
    ProgressStyle::with_template(template)
        .expect("a valid template")
        .progress_chars("=> ")
        .tick_chars("-\\|/ ")
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some(Watched { bar, stop, painter }) = self.0.take() {
            drop(stop);
            let _ = painter.join();
            bar.finish_and_clear();
        }
    }
}
