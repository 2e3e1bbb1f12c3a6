//! Why a request has no answer.

use reveille_core::Refusal;

#[derive(Debug, thiserror::Error)]
pub enum RequestError {
    /// The request is at fault. That is an answer, and a step goes on after it.
    #[error(transparent)]
    Refused(#[from] reveille_api::Error),
    #[error(transparent)]
    Store(#[from] reveille_store::Error),
}

impl From<Refusal> for RequestError {
    fn from(refusal: Refusal) -> Self {
        reveille_api::Error::refused(refusal).into()
    }
}
