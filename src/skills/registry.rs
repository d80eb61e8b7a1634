//! Skills by name: bundled, then the operator's, then the repository's, the later replacing the earlier.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use include_dir::{Dir, DirEntry, include_dir};

use super::{LEAD, Origin, Skill, header};
use crate::{
    domain::{paths, text},
    source::{Entry, Files, MAX_FILE_BYTES, MemorySource, Result, SourceError},
};

pub const REPOSITORY_FOLDER: &str = ".tercet/skills";
const MAX_SKILLS: usize = 200;
/// For conventions, which are read from the same commit.
const READS_KEPT: usize = 50;

static BUNDLED: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/skills");

#[derive(Clone, Default)]
pub struct Registry {
    skills: BTreeMap<String, Arc<Skill>>,
    pub broken: Vec<Broken>,
}

#[derive(Debug, Clone)]
pub struct Broken {
    pub name: String,
    pub origin: Origin,
    pub problem: String,
}

impl Registry {
    /// The bundled skills, under those in the operator's folder.
    pub async fn load(operator_folder: Option<&Path>) -> Result<Self> {
        let mut bundled = MemorySource::default();
        unpack(&BUNDLED, &mut bundled);
        let registry = Self::default().with(Origin::Bundled, &Files::new(bundled), "").await?;
        match operator_folder {
            Some(folder) => registry.with_folder(Origin::Operator, folder).await,
            None => Ok(registry),
        }
    }

    /// `folder` holds skills' folders, or is one itself.
    pub async fn with_folder(&self, origin: Origin, folder: &Path) -> Result<Self> {
        let failed = |error| SourceError(format!("cannot read {}: {error}", folder.display()));
        let folder = std::path::absolute(folder).map_err(failed)?;
        let own_name = folder.file_name().filter(|_| folder.join("SKILL.md").exists()).unwrap_or_default();
        let mut files = MemorySource::default();
        read_folder(&folder, &own_name.to_string_lossy(), &mut files).map_err(failed)?;
        self.with(origin, &Files::new(files), "").await
    }

    pub async fn with_repository(&self, files: &Arc<Files>) -> Result<Self> {
        self.with(Origin::Repository, files, REPOSITORY_FOLDER).await
    }

    async fn with(&self, origin: Origin, files: &Arc<Files>, root: &str) -> Result<Self> {
        let listing = files.list(root).await?;
        let prefix = paths::join(root, "");
        let folder_name = |path: &str| {
            let name = path.strip_prefix(&prefix)?.split('/').next()?;
            (path.len() > prefix.len() + name.len()).then(|| name.to_owned())
        };
        let mut folders = BTreeMap::<String, Vec<Entry>>::new();
        for entry in listing.files {
            folder_name(&entry.path).into_iter().for_each(|name| folders.entry(name).or_default().push(entry.clone()));
        }
        for path in listing.unopened.iter().filter(|path| paths::folder(path) == root) {
            folders.insert(paths::file_name(path).to_owned(), files.list(path).await?.files);
        }
        let is_read = |entry: &&Entry| {
            is_rule_file(&entry.path) || paths::file_name(&entry.path).eq_ignore_ascii_case("SKILL.md")
        };
        let wanted: Vec<_> = folders.values().take(MAX_SKILLS).flatten().filter(is_read).cloned().collect();
        let at_hand = files.texts(&wanted, MAX_SKILLS).await;

        let mut registry = self.clone();
        for (number, (name, entries)) in folders.iter().enumerate() {
            let loaded = match main_file(entries, root) {
                _ if number >= MAX_SKILLS => Err(format!("only {MAX_SKILLS} skills are read from one place")),
                _ if files.reads_left() <= READS_KEPT
                    && entries.iter().filter(is_read).any(|it| !at_hand.contains_key(&it.path)) =>
                {
                    Err("the skills before it took all the calls that a review may make to the forge".into())
                }
                Some(main) if main.size <= MAX_FILE_BYTES => {
                    let file = files.text(main).await?.unwrap_or_default();
                    let mut rules = BTreeMap::new();
                    for entry in
                        entries.iter().filter(|entry| is_rule_file(&entry.path) && entry.size <= MAX_FILE_BYTES)
                    {
                        rules.insert(
                            entry.path[paths::folder(&main.path).len() + 1..].to_owned(),
                            files.text(entry).await?.unwrap_or_default(),
                        );
                    }
                    self.skill(origin, files, main, entries, &file, rules)
                }
                Some(_) => Err("SKILL.md is too large".into()),
                None => Err("its folder has no SKILL.md".into()),
            };
            match loaded {
                Ok(skill) => drop(registry.skills.insert(skill.name.clone(), skill.into())),
                Err(problem) => registry.broken.push(Broken { name: name.clone(), origin, problem }),
            }
        }
        Ok(registry)
    }

    fn skill(
        &self,
        origin: Origin,
        files: &Arc<Files>,
        main: &Entry,
        entries: &[Entry],
        file: &str,
        rules: BTreeMap<String, Arc<str>>,
    ) -> std::result::Result<Skill, String> {
        let folder = paths::folder(&main.path).to_owned();
        let name = paths::file_name(&folder).to_lowercase().replace(['_', ' '], "-");
        if !header::valid_name(&name) {
            return Err("a skill's folder is named in letters, digits and single hyphens".into());
        }
        let (mut header, body) = header::parse(&name, file)?;
        if name == LEAD && header.roster.is_empty() {
            header.warnings.push("it has no `metadata.roster`, so the earlier roster stays".into());
            header.roster = self.roster().to_vec();
        }
        let below = |inner: &str| {
            let prefix = format!("{folder}/{inner}/");
            entries.iter().filter_map(|entry| entry.path.strip_prefix(&prefix)).map(str::to_owned).collect::<Vec<_>>()
        };
        let (references, mut scripts) = (below("references"), below("scripts"));
        scripts.retain(|script| {
            header.scripts.as_ref().map_or_else(|| is_program(script), |named| named.contains(script))
        });
        // Rewording a bundled skill must not switch its rules off unnoticed.
        let inherited = self.get(&name).map(|earlier| earlier.rules.clone()).unwrap_or_default();
        let rules = inherited.into_iter().chain(rules).collect::<BTreeMap<_, _>>().into_iter().collect();
        let digest = text::digest(file.lines());
        Ok(Skill { name, origin, header, body, digest, references, rules, scripts, files: files.clone(), folder })
    }

    pub fn get(&self, name: &str) -> Option<&Arc<Skill>> {
        self.skills.get(name)
    }

    pub fn all(&self) -> impl Iterator<Item = &Arc<Skill>> {
        self.skills.values()
    }

    /// Otherwise a model says whether it runs.
    pub fn needs_no_choosing(&self, skill: &Skill) -> bool {
        self.roster().contains(&skill.name) || skill.header.paths.is_some() || skill.header.reads_description
    }

    pub fn roster(&self) -> &[String] {
        self.get(LEAD).map_or(&[], |lead| &lead.header.roster)
    }
}

pub fn is_bundled(name: &str) -> bool {
    BUNDLED.get_dir(name).is_some()
}

/// ast-grep keeps examples in `rule-tests/`.
fn is_rule_file(path: &str) -> bool {
    text::listed("yml yaml", &paths::extension(path))
        && text::listed("rules rule-tests", paths::file_name(paths::folder(path)))
}

/// Not a helper module, a data file or something in a folder below.
fn is_program(name: &str) -> bool {
    let extension = paths::extension(name);
    !name.contains('/')
        && !name.starts_with('_')
        && (extension.is_empty() || text::listed("py sh bash js mjs rb pl", &extension))
}

fn main_file<'a>(entries: &'a [Entry], root: &str) -> Option<&'a Entry> {
    let is_main = |path: &str| paths::file_name(path).eq_ignore_ascii_case("SKILL.md");
    entries.iter().find(|entry| is_main(&entry.path) && paths::folder(paths::folder(&entry.path)) == root)
}

fn unpack(folder: &Dir<'_>, into: &mut MemorySource) {
    for entry in folder.entries() {
        match entry {
            DirEntry::Dir(inner) => unpack(inner, into),
            DirEntry::File(file) => drop(into.0.insert(file.path().to_string_lossy().into(), file.contents().into())),
        }
    }
}

/// Follows links, since that is how Kubernetes mounts files. The depth limit ends a loop of them.
fn read_folder(folder: &Path, prefix: &str, into: &mut MemorySource) -> std::io::Result<()> {
    const MAX_DEPTH: usize = 5;
    for entry in std::fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name().to_string_lossy().into_owned();
        let (path, Ok(facts)) = (paths::join(prefix, &name), entry.path().metadata()) else { continue };
        if name.starts_with('.') || path.split('/').count() > MAX_DEPTH {
            continue;
        } else if facts.is_dir() {
            read_folder(&entry.path(), &path, into)?;
        } else if facts.is_file() && facts.len() <= MAX_FILE_BYTES {
            into.0.insert(path, std::fs::read(entry.path())?);
        }
    }
    Ok(())
}
