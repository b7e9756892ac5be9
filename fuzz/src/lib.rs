//! What the fuzz targets share. Their bodies live with the tests, which run them too.

#[path = "../../tests/it/fuzzing/mod.rs"]
pub mod bodies;

/// Removes libFuzzer's hook, which aborts at the first panic, so that a body can shrink its input
/// first. A panic that leaves the body still aborts.
pub fn let_panics_unwind() {
    drop(std::panic::take_hook());
}
