//! The open files, and the questions that reach across files.

use super::index::Index;
use crate::api::{Run, models_in};
use crate::load::{Diagnostics, Loader, Settings, identity};
use crate::source::{self, Sources, Span};

use itertools::Itertools;
use rustc_hash::FxHashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

#[derive(Clone, Default)]
pub struct Workspace {
    pub roots: Vec<PathBuf>,
    /// By each file's identity.
    pub open: FxHashMap<PathBuf, Arc<str>>,
}

/// A span that means the same in every index.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Place {
    pub file: PathBuf,
    pub start: u32,
    pub end: u32,
}

impl Place {
    pub fn of(sources: &Sources, span: Span) -> Place {
        Place { file: identity(sources.name(span.file).as_ref()), start: span.start, end: span.end }
    }
}

impl Workspace {
    /// With the line ends that offsets count.
    pub fn text(&self, file: &Path) -> Arc<str> {
        let read = || source::normalized(&source::read(file, None).unwrap_or_default()).into();
        self.open.get(file).cloned().unwrap_or_else(read)
    }

    pub fn load(&self, file: &Path, text: &str, salvages: bool) -> Loader {
        let mut loader = Loader::default();
        loader.unsaved = self.open.clone();
        loader.salvages = salvages;
        loader.add(file, text);
        loader
    }

    pub fn index(&self, file: &Path) -> Index {
        Index::new(self.load(file, &self.text(file), true), "")
    }

    /// A file's errors or else its warnings, and the files that it imports.
    fn check(&self, file: &Path) -> (Result<Diagnostics, Diagnostics>, Vec<PathBuf>) {
        let loader = self.load(file, &self.text(file), false);
        let runs = Run::all(&loader, file, &Settings::default());
        (runs.map(|runs| runs[0].model.warnings()), loader.files())
    }

    /// The files that open ones import or try to, and that are not open themselves.
    pub fn imports(&self) -> Vec<PathBuf> {
        let imported = self.open.iter().flat_map(|(file, text)| self.load(file, text, true).files());
        imported.filter(|file| !self.open.contains_key(file)).unique().collect()
    }

    /// For each open file. One that is no model by itself is judged as part of another that imports it.
    pub fn problems(&self) -> Vec<(&Path, Diagnostics)> {
        let checked = self.open.keys().map(|file| (file.as_path(), self.check(file))).collect_vec();
        let whole = |part: &Path| {
            let importers =
                checked.iter().filter(|(file, (_, imported))| *file != part && imported.iter().any(|own| own == part));
            importers
                .filter_map(|(_, (found, _))| found.clone().ok())
                .next()
                .map(|found| Diagnostics { list: Vec::new(), ..found })
        };
        let of = |file, found: &Result<Diagnostics, Diagnostics>| {
            found.clone().unwrap_or_else(|errors| whole(file).unwrap_or(errors))
        };
        checked.iter().map(|(file, (found, _))| (*file, of(file, found))).collect()
    }

    /// The models and specs that are open or under a root, and have this word in them.
    fn files_with(&self, word: &str) -> Vec<PathBuf> {
        let saved = self.roots.iter().flat_map(|root| models_in(root).flatten()).map(|file| identity(&file));
        self.open.keys().cloned().chain(saved).unique().filter(|file| self.text(file).contains(word)).collect()
    }

    /// Every place that names what is declared at `definition`, and the files through which they were found.
    pub fn mentions(&self, definition: &Place) -> (Vec<Place>, Vec<PathBuf>) {
        let text = self.text(&definition.file);
        let mut places = Vec::new();
        let mut files = self.files_with(&text[definition.start as usize..definition.end as usize]);
        files.retain(|file| {
            let loader = self.load(file, &self.text(file), true);
            let index = loader.files().contains(&definition.file).then(|| Index::new(loader, ""));
            index.is_some_and(|Index { sources, definitions, .. }| {
                let own = definitions
                    .into_iter()
                    .filter(|(_, own)| own.start == definition.start && Place::of(&sources, *own) == *definition);
                places.extend(own.map(|(span, _)| Place::of(&sources, span)));
                true
            })
        });
        (places.into_iter().sorted().dedup().collect(), files)
    }

    /// The places to put a new name in, or why that would not do.
    pub fn rename(&self, definition: &Place, name: &str) -> Result<Vec<Place>, String> {
        if name.is_empty() || !name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return Err("a name has only ASCII letters, digits and `_`".into());
        }
        let (places, files) = self.mentions(definition);
        let mut after = self.clone();
        for (file, own) in &places.iter().chunk_by(|place| &place.file) {
            let old = self.text(file);
            let mut new = String::new();
            let mut done = 0;
            for place in own {
                new.extend([&old[std::mem::replace(&mut done, place.end as usize)..place.start as usize], name]);
            }
            after.open.insert(file.clone(), (new + &old[done..]).into());
        }
        let errors =
            |workspace: &Workspace, file: &Path| workspace.check(file).0.err().map_or(Vec::new(), |errors| errors.list);
        for file in &files {
            let old = errors(self, file);
            let new = errors(&after, file);
            if let Some(error) =
                new.iter().find(|error| new.len() > old.len() && old.iter().all(|known| known.message != error.message))
            {
                return Err(format!("with that name, {}", error.message));
            }
        }
        Ok(places)
    }
}
