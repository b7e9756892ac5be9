//! Has glibc return large blocks to the system, and keep small ones. Other allocators are left as they are.

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn configure() {}

/// To be called before any other thread exists.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "the standard library cannot set these, and the gain is measured")]
pub fn configure() {
    const LARGE_BLOCK_BYTES: libc::c_int = 2 << 20;
    const MOST_FREE_BYTES: libc::c_int = 16 << 20;

    // SAFETY: these calls take integers and change settings.
    unsafe {
        // glibc learns from the first large `free` to keep such blocks in its heap, where the buffers of the largest
        // functions would stay resident. A fixed threshold takes about 6% off the peak for a 34 MB module.
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES);
        // Each stage then reuses the pages of the one before.
        libc::mallopt(libc::M_TRIM_THRESHOLD, MOST_FREE_BYTES);
    }
}
