//! Has the C library give large buffers back to the system.

/// glibc learns from the first large `free` to keep such blocks in its heap, where the buffers of the
/// largest functions would stay resident while the output is built. A fixed threshold stops that, and
/// takes about 6% off the peak for a 34 MB module on two threads.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "the standard library cannot set this, and the gain is measured")]
pub fn release_large_blocks() {
    const LARGE_BLOCK_BYTES: libc::c_int = 256 << 10;
    // SAFETY: it takes two integers and changes a setting, before any other thread exists.
    unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES) };
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn release_large_blocks() {}
