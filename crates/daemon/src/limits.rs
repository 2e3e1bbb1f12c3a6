//! The system's limit on open files, of which the daemon needs one for each worker.

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

/// What the daemon needs besides its workers' connections: at the least, and to be comfortable
/// with many clients and errands.
const LEAST_SPARE: u64 = 32;
const AMPLE_SPARE: u64 = 256;

#[derive(Debug, thiserror::Error)]
#[error(
    "{workers} workers need at least {least} open files, and this process may have only {limit}; \
     raise the limit, as with `ulimit -n {ample}` or LimitNOFILE, or run fewer workers",
    least = workers + LEAST_SPARE,
    ample = workers + AMPLE_SPARE
)]
pub(crate) struct TooFewFiles {
    workers: u64,
    limit: u64,
}

/// Raises the soft limit, which is often 1024 or fewer, as far as is needed and allowed.
pub(crate) fn allow_files_for(workers: usize) -> Result<(), TooFewFiles> {
    let (workers, limits) = (workers as u64, getrlimit(Resource::Nofile));
    let ample = workers + AMPLE_SPARE;
    if limits.current.is_some_and(|current| current < ample) {
        let current = Some(limits.maximum.map_or(ample * 2, |maximum| maximum.min(ample * 2)));
        setrlimit(Resource::Nofile, Rlimit { current, ..limits }).ok();
    }
    match getrlimit(Resource::Nofile).current {
        Some(limit) if limit < workers + LEAST_SPARE => Err(TooFewFiles { workers, limit }),
        Some(_) | None => Ok(()),
    }
}
