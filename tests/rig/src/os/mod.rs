//! Safe wrappers for what tests do to their own process.

mod child;
mod descriptors;
mod limits;
mod machine;
mod sabotage;
mod signal;
mod threads;

pub use child::{
    Child, Outcome, alarm_after, captured, fork_and_go_on, in_child, make_fifo, set_variable,
};
pub use descriptors::{close_descriptor, take_descriptor};
pub use limits::{
    become_nobody, forbid_syscall, install_filter, is_root, refuse_syscall, set_limit, user_id,
};
pub use machine::{
    Cgroup, Setting, allowed_cpus, core_pmus, current_cpu, file_offset, hide_directory,
    in_new_pid_namespace, is_guest, is_readable, mappings, mount_privately, mount_small_disk,
    move_about, open_fds, paranoid_level, pin_to_cpu, temporary_files, tracepoint_id,
};
pub use sabotage::Saboteur;
pub use signal::{
    Interrupter, heed_interrupts, ignored_at_start, interrupt, on_signal, start_ignoring, stop,
};
pub use threads::{at_thread_exit, on_the_smallest_stack, stack_taken_by};

pub(crate) use limits::{disable_huge_pages, limit};

#[track_caller]
pub(crate) fn check(result: impl Into<i64>) {
    assert!(result.into() >= 0, "{}", std::io::Error::last_os_error());
}
