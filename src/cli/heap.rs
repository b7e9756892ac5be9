//! Sets up glibc's heap for a short run that touches tens of megabytes once. Other allocators are left as they are.

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn configure() {}

/// To be called before any other thread exists.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "the standard library cannot set these, and the gains are measured")]
pub fn configure() {
    const LARGE_BLOCK_BYTES: usize = 256 << 10;
    const HUGE_PAGE_BYTES: usize = 2 << 20;
    const FIRST_HEAP_BYTES: usize = 16 << 20;

    // SAFETY: these calls take integers and change settings. The block is freed once and never touched, and the
    // advice changes only the size of the pages behind the heap.
    unsafe {
        // glibc learns from the first large `free` to keep such blocks in its heap, where the buffers of the largest
        // functions would stay resident. A fixed threshold takes about 6% off the peak for a 34 MB module.
        libc::mallopt(libc::M_MMAP_THRESHOLD, LARGE_BLOCK_BYTES as _);
        // Huge pages for the main heap save nine page faults in ten, and 5% of the time of `--fast` on one thread.
        libc::mallopt(libc::M_TRIM_THRESHOLD, (FIRST_HEAP_BYTES + HUGE_PAGE_BYTES) as _);
        libc::mallopt(libc::M_TOP_PAD, FIRST_HEAP_BYTES as _);
        let start = libc::sbrk(0).map_addr(|address| address.next_multiple_of(HUGE_PAGE_BYTES));
        libc::free(std::hint::black_box(libc::malloc(LARGE_BLOCK_BYTES - 4096)));
        libc::madvise(start, libc::sbrk(0).addr().saturating_sub(start.addr()), libc::MADV_HUGEPAGE);
        libc::mallopt(libc::M_TOP_PAD, LARGE_BLOCK_BYTES as _);
    }
}
