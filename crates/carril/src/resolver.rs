//! Keeps a static binary's look-ups of host names inside the C library that it carries.

/// A static glibc would load the modules that the machine's `nsswitch.conf` names. Those are built
/// for the machine's own glibc, and can crash another. Call it before any thread starts.
#[cfg(all(target_os = "linux", target_env = "gnu"))]
#[expect(unsafe_code, reason = "glibc has no other way to choose its sources")]
pub fn confine() {
    use std::ffi::{c_char, c_int};

    unsafe extern "C" {
        fn __nss_configure_lookup(database: *const c_char, sources: *const c_char) -> c_int;
    }
    if cfg!(target_feature = "crt-static") {
        // SAFETY: both are static C strings, and no other thread is looking a name up.
        unsafe { __nss_configure_lookup(c"hosts".as_ptr(), c"files dns".as_ptr()) };
    }
}

#[cfg(not(all(target_os = "linux", target_env = "gnu")))]
pub fn confine() {}
