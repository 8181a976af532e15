/// Why a record failed. `?` converts any error to it, and `.into()` any string.
pub type Error = Box<dyn std::error::Error + Send + Sync>;

/// What a function that can fail returns. Any error type that converts to [`Error`] will do.
pub type Result<T = (), E = Error> = std::result::Result<T, E>;
