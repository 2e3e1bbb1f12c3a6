//! Loading a user's own rules for reading screens.

use std::path::{Path, PathBuf};

use reveille_agents::screen::Manifests;

type Cause = Box<dyn std::error::Error + Send + Sync>;

/// A file of rules that cannot be read, or is wrong.
#[derive(Debug, thiserror::Error)]
#[error("{}: {source}", file.display())]
pub struct LoadError {
    file: PathBuf,
    source: Cause,
}

/// The built-in rules, under each `*.toml` in `dir`.
pub fn load_manifests<E: Into<Cause>>(
    dir: Option<&Path>,
    read: impl Fn(&Path) -> Result<String, E>,
) -> Result<Manifests, LoadError> {
    let entries = dir.into_iter().flat_map(std::fs::read_dir).flatten().flatten();
    let mut files: Vec<_> = entries.map(|entry| entry.path()).collect();
    files.retain(|file| file.extension().is_some_and(|extension| extension == "toml"));
    files.sort();
    let mut manifests = Manifests::default();
    for file in files {
        let added = read(&file).map_err(Into::into).and_then(|text| Ok(manifests.extend(&text)?));
        added.map_err(|source| LoadError { file, source })?;
    }
    Ok(manifests)
}

#[cfg(test)]
mod tests {
    use std::error::Error;

    use reveille_agents::screen::ManifestError;

    use super::*;

    #[test]
    fn a_wrong_file_is_named_and_its_cause_is_kept() {
        let dir = tempfile::tempdir().unwrap();
        std::fs::write(dir.path().join("mine.toml"), "programs = []").unwrap();

        let error =
            load_manifests(Some(dir.path()), |file| std::fs::read_to_string(file)).unwrap_err();

        assert!(error.to_string().contains("mine.toml: it has no `name`"));
        assert!(matches!(error.source().unwrap().downcast_ref(), Some(ManifestError::Unnamed)));
    }
}
