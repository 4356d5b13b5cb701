//! A Rust static library with std, which the archive must link beside.

#[unsafe(no_mangle)]
extern "C" fn caught_in_rust() -> bool {
    std::panic::set_hook(Box::new(|_| ()));
    std::panic::catch_unwind(|| panic!("on purpose")).is_err()
}
