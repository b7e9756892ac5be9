//! What the fuzz targets share. Their bodies live with the tests, which run them too.

#[path = "../../tests/it/fuzzing/mod.rs"]
pub mod bodies;

/// Prepares the process, before the first input.
pub fn init() {
    // libFuzzer's hook aborts at the first panic, before a body can shrink its input. A panic that leaves
    // the body still aborts.
    drop(std::panic::take_hook());
    // Other threads would cost a hand-over for each input, and make its coverage vary between runs.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread();
    pool.build_global().expect("no pool exists yet");
}
