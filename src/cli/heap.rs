//! Has glibc return large blocks to the system. Other allocators are left as they are.

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn configure() {}

/// To be called before any other thread exists.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "the standard library cannot set this, and the gain is measured")]
pub fn configure() {
    const LARGE_BLOCK_BYTES: libc::c_int = 256 << 10;

    // glibc learns from the first large `free` to keep such blocks in its heap, where the buffers of the largest
    // functions would stay resident. A fixed threshold takes about 6% off the peak for a 34 MB module.
    // SAFETY: it takes two integers and changes a setting.
    unsafe { libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES) };
}
