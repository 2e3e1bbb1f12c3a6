//! The first program in a sandbox, which finishes it and then becomes the one that was asked for.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, BufReader, Write};
use std::os::unix::fs::symlink;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::layout::Layout;
use crate::{Error, system};

/// Something that is put in a directory which the program can write. That is done from inside, so
/// a link that an earlier program has left there can lead nowhere that it could not go itself.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Furnishing {
    Link {
        at: PathBuf,
        to: PathBuf,
    },
    /// A copy of a JSON object, which is made again when that has changed. It keeps the entries of
    /// the table `keeping` that only the copy has.
    Copy {
        at: PathBuf,
        of: PathBuf,
        keeping: String,
    },
    Nothing {
        at: PathBuf,
    },
}

/// What the keeper sends, once it has become this process's parent.
#[derive(Serialize, Deserialize)]
pub(crate) struct Finishing {
    pub(crate) layout: Layout,
    pub(crate) sockets: Vec<PathBuf>,
    pub(crate) furnishings: Vec<Furnishing>,
}

/// `keeper` is the socket on which the keeper waits. Returns only if the program cannot be run.
pub fn enter(keeper: &Path, program: &OsString, args: &[OsString]) -> Error {
    let finish = || {
        let mut stream = reveille_os::socket::connect(keeper).map_err(Error::in_file(keeper))?;
        stream.write_all(&std::process::id().to_ne_bytes())?;
        let Finishing { layout, sockets, furnishings } =
            serde_json::from_reader(BufReader::new(stream))?;
        furnishings.iter().try_for_each(Furnishing::put_in_place)?;
        system::restrict(&layout, &sockets)
    };
    let become_it = || Error::in_file(program.as_ref())(Command::new(program).args(args).exec());
    finish().err().unwrap_or_else(become_it)
}

impl Furnishing {
    /// Other launches may be doing the same at this moment.
    fn put_in_place(&self) -> Result<(), Error> {
        let (Self::Link { at, .. } | Self::Copy { at, .. } | Self::Nothing { at }) = self;
        let dir = at.parent().unwrap_or(at);
        let done = fs::create_dir_all(dir).and_then(|()| match self {
            Self::Link { to, .. } if at.read_link().is_ok_and(|found| found == *to) => Ok(()),
            Self::Link { to, .. } => {
                let draft = tempfile::Builder::new().make_in(dir, |path| symlink(to, path))?;
                if !at.is_symlink() {
                    reveille_os::remove_tree(at)?;
                }
                Ok(draft.persist(at)?)
            }
            Self::Copy { of, keeping, .. } => copy(of, at, keeping),
            Self::Nothing { .. } => reveille_os::remove_tree(at),
        });
        done.map_err(Error::in_file(at))
    }
}

fn copy(of: &Path, at: &Path, keeping: &str) -> io::Result<()> {
    let changed = |path: &Path| path.metadata().and_then(|file| file.modified()).ok();
    let read = |path: &Path| serde_json::from_slice::<Map<_, _>>(&fs::read(path).ok()?).ok();
    // The program changes its copy, so the original's time is kept on another file.
    let stamp = at.with_added_extension("copied");
    let time = changed(of).filter(|time| changed(&stamp) != Some(*time) || !at.exists());
    let Some((time, mut all)) = time.and_then(|time| Some((time, read(of)?))) else {
        return Ok(());
    };
    if let Some(Value::Object(mut kept)) = read(at).and_then(|mut old| old.remove(keeping)) {
        kept.extend(all.get(keeping).and_then(Value::as_object).cloned().unwrap_or_default());
        all.insert(keeping.to_owned(), kept.into());
    }
    let mut draft = tempfile::NamedTempFile::new_in(at.parent().unwrap_or(at))?;
    draft.write_all(&serde_json::to_vec(&all)?)?;
    draft.persist(at)?;
    File::create(stamp)?.set_modified(time)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_copy_follows_its_original_and_keeps_only_the_entries_that_it_is_told_to() {
        let dir = tempfile::tempdir().unwrap();
        let (of, at) = (dir.path().join("theirs"), dir.path().join("own/copy"));
        let copy = Furnishing::Copy { at: at.clone(), of: of.clone(), keeping: "trust".to_owned() };
        let copied = || {
            copy.put_in_place().unwrap();
            serde_json::from_slice::<Value>(&fs::read(&at).unwrap()).unwrap()
        };
        fs::write(&of, r#"{"servers": 1}"#).unwrap();
        assert_eq!(copied(), json!({"servers": 1}));

        fs::write(&at, r#"{"servers": 2, "trust": {"here": true}}"#).unwrap();
        assert_eq!(copied()["servers"], 2);

        fs::write(&of, r#"{"trust": {"there": true}}"#).unwrap();
        File::open(&of).unwrap().set_modified(std::time::UNIX_EPOCH).unwrap();
        assert_eq!(copied(), json!({"trust": {"here": true, "there": true}}));
    }

    #[test]
    fn a_link_takes_the_place_of_whatever_a_program_has_put_there() {
        let dir = tempfile::tempdir().unwrap();
        let (at, to) = (dir.path().join("hooks"), PathBuf::from("/theirs"));
        fs::create_dir_all(at.join("planted")).unwrap();
        Furnishing::Link { at: at.clone(), to: to.clone() }.put_in_place().unwrap();
        assert_eq!(at.read_link().unwrap(), to);
    }
}
