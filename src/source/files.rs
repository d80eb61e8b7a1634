//! One review's view of a source: each file and listing is fetched once, and the whole stays bounded.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{
        Arc, Mutex,
        atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed},
    },
};

use futures::StreamExt;
use tokio::sync::OnceCell;

use super::{Entry, EntryKind, Result, Source, SourceError};
use crate::domain::{paths, text};

pub const MAX_FILE_BYTES: u64 = 1 << 20;
const MAX_HELD_BYTES: u64 = 64 << 20;
/// Folders opened for one listing of a repository that is too large to list whole.
const MAX_FOLDERS_LISTED: usize = 20;
const READS_AT_ONCE: usize = 8;

/// `None` for a binary file.
type Text = Option<Arc<str>>;

pub struct Files {
    source: Box<dyn Source>,
    tree: OnceCell<Option<BTreeMap<String, Entry>>>,
    folders: Cells<Arc<[Entry]>>,
    texts: Cells<Text>,
    /// Held while many files are fetched, so that two sub-agents do not both ask for the archive.
    fetching: tokio::sync::Mutex<()>,
    held_bytes: AtomicU64,
    single_reads: AtomicUsize,
}

struct Cells<T>(Mutex<HashMap<String, Arc<OnceCell<T>>>>);

impl<T> Cells<T> {
    fn get(&self, key: &str) -> Arc<OnceCell<T>> {
        self.0.lock().expect("no panic under this lock").entry(key.to_owned()).or_default().clone()
    }
}

pub struct Listing {
    /// Regular files, in path order.
    pub files: Vec<Entry>,
    /// Folders that were not opened, in a very large repository.
    pub unopened: Vec<String>,
}

impl Files {
    pub fn new(source: impl Source + 'static) -> Arc<Self> {
        Self::of(Box::new(source))
    }

    pub fn of(source: Box<dyn Source>) -> Arc<Self> {
        Arc::new(Self {
            source,
            tree: OnceCell::new(),
            folders: Cells(Mutex::default()),
            texts: Cells(Mutex::default()),
            fetching: Default::default(),
            held_bytes: 0.into(),
            single_reads: 0.into(),
        })
    }

    /// Fetches the tree now, so that a caller can overlap the wait with other work.
    pub async fn prepare(&self) {
        // A failure is met again, and reported, by whoever needs the tree.
        let _ = self.tree().await;
    }

    async fn tree(&self) -> Result<Option<&BTreeMap<String, Entry>>> {
        let index = |entries: Vec<Entry>| entries.into_iter().map(|entry| (entry.path.clone(), entry)).collect();
        let tree = self.tree.get_or_try_init(async || self.source.tree().await.map(|tree| tree.map(index))).await?;
        Ok(tree.as_ref())
    }

    async fn children(&self, folder: Option<&Entry>) -> Result<Arc<[Entry]>> {
        let path = folder.map_or("", |folder| &folder.path);
        let list = async || {
            self.spend_read()?;
            let entries = self.source.folder(folder).await?.into_iter();
            Ok(entries.map(|entry| Entry { path: paths::join(path, &entry.path), ..entry }).collect())
        };
        self.folders.get(path).get_or_try_init(list).await.cloned()
    }

    /// Only what the tree lists can be found, so no path leads outside the repository or through a link.
    pub async fn entry(&self, path: &str) -> Result<Option<Entry>> {
        if let Some(tree) = self.tree().await? {
            return Ok(tree.get(path).cloned());
        }
        let mut found: Option<Entry> = None;
        for name in path.split('/') {
            let children = self.children(found.as_ref()).await?;
            found = children.iter().find(|entry| paths::file_name(&entry.path) == name).cloned();
            if found.as_ref().is_none_or(|entry| entry.kind != EntryKind::Folder) {
                break;
            }
        }
        Ok(found.filter(|entry| entry.path == path))
    }

    /// The regular files among `paths`. Where each costs calls to a forge, only the first `most_calls` are looked for.
    pub async fn entries(&self, paths: &[&str], most_calls: usize) -> Vec<Entry> {
        let at_once = self.find(paths).await.unwrap_or_default();
        let (is_answered, mut found) = (at_once.is_some(), at_once.unwrap_or_default());
        if !is_answered && !paths.is_empty() {
            let most = if matches!(self.tree().await, Ok(Some(_))) { usize::MAX } else { most_calls };
            for path in paths.iter().take(most) {
                let Ok(entry) = self.entry(path).await else { break };
                found.extend(entry);
            }
        }
        found.retain(|entry| entry.kind == EntryKind::File);
        found
    }

    /// Spares a review that wants only a few files the listing of a large repository.
    async fn find(&self, paths: &[&str]) -> Result<Option<Vec<Entry>>> {
        const MOST_PATHS: usize = 300;
        let is_narrow =
            (1..=MOST_PATHS).contains(&paths.len()) && !paths.iter().any(|path| path.is_empty() || path.contains(".."));
        if is_narrow && self.tree.get().is_none_or(Option::is_none) { self.source.find(paths).await } else { Ok(None) }
    }

    /// The files below `folder`; empty is the root.
    pub async fn list(&self, folder: &str) -> Result<Listing> {
        let is_file = |entry: &&Entry| entry.kind == EntryKind::File;
        let mut listing = Listing { files: Vec::new(), unopened: Vec::new() };
        if let Ok(Some(found)) = self.find(&[&paths::join(folder, "")]).await {
            listing.files.extend(found.iter().filter(is_file).cloned());
            listing.files.sort_by(|a, b| a.path.cmp(&b.path));
            return Ok(listing);
        }
        if let Some(tree) = self.tree().await? {
            let prefix = paths::join(folder, "");
            let below = tree.range(prefix.clone()..).map(|pair| pair.1).take_while(|e| e.path.starts_with(&prefix));
            listing.files.extend(below.filter(is_file).cloned());
            return Ok(listing);
        }
        let mut pending = std::collections::VecDeque::new();
        match folder {
            "" => pending.push_back(None),
            _ => pending.extend(self.entry(folder).await?.filter(|e| e.kind == EntryKind::Folder).map(Some)),
        }
        for _ in 0..MAX_FOLDERS_LISTED {
            let Some(next) = pending.pop_front() else { break };
            let children = self.children(next.as_ref()).await?;
            listing.files.extend(children.iter().filter(is_file).cloned());
            pending.extend(children.iter().filter(|entry| entry.kind == EntryKind::Folder).cloned().map(Some));
        }
        listing.files.sort_by(|a, b| a.path.cmp(&b.path));
        listing.unopened = pending.into_iter().flatten().map(|folder| folder.path).collect();
        Ok(listing)
    }

    /// The text of a regular file, or `None` if there is no such file or it is binary.
    pub async fn read(&self, path: &str) -> Result<Text> {
        match self.entry(path).await? {
            Some(entry) if entry.kind == EntryKind::File => self.text(&entry).await,
            _ => Ok(None),
        }
    }

    pub async fn text(&self, file: &Entry) -> Result<Text> {
        if file.size > MAX_FILE_BYTES {
            return Err(SourceError(format!("the file is larger than the limit of {} MB", MAX_FILE_BYTES >> 20)));
        }
        let fetch = async || {
            if self.held_bytes.load(Relaxed) > MAX_HELD_BYTES {
                return Err(SourceError(format!("this review has read its limit of {} MB", MAX_HELD_BYTES >> 20)));
            }
            self.spend_read()?;
            Ok(self.hold(&self.source.read(file).await?))
        };
        self.texts.get(&file.path).get_or_try_init(fetch).await.cloned()
    }

    /// The text of `files`, fetched the cheaper way. Where each costs a forge call, only the first `most_calls` that
    /// are not at hand are fetched. A file that could not be had is left out.
    pub async fn texts(&self, files: &[Entry], most_calls: usize) -> HashMap<String, Text> {
        let held = |file: &Entry| self.texts.get(&file.path).get().cloned();
        let missing = || {
            let mut room = MAX_HELD_BYTES.saturating_sub(self.held_bytes.load(Relaxed));
            let fits = move |file: &&Entry| room.checked_sub(file.size).map(|left| room = left).is_some();
            files.iter().filter(|f| f.size <= MAX_FILE_BYTES && held(f).is_none()).take_while(fits).cloned().collect()
        };
        let _turn = self.fetching.lock().await;
        let wanted: Vec<Entry> = missing();
        if !wanted.is_empty() {
            let tree = self.tree.get().and_then(Option::as_ref);
            let by_path: HashMap<_, _> = wanted.iter().map(|entry| (&entry.path, entry)).collect();
            let tree_bytes = tree.map(|tree| tree.values().map(|entry| entry.size).sum());
            // If this fails, the files are still read one by one.
            for (path, bytes) in self.source.read_together(&wanted, tree_bytes).await.unwrap_or_default() {
                // An archive's copy can differ from the commit's, through `export-subst` or `eol`.
                let entry = by_path.get(&path).copied().or_else(|| tree?.get(&path));
                if entry.is_some_and(|entry| entry.kind == EntryKind::File && entry.size == bytes.len() as u64) {
                    self.texts.get(&path).get_or_init(async || self.hold(&bytes)).await;
                }
            }
        }
        let mut rest: Vec<Entry> = missing();
        if self.source.read_allowance() != usize::MAX {
            // A third is kept for the files that sub-agents ask for by name.
            let spare = (self.source.read_allowance() / 3 * 2).saturating_sub(self.single_reads.load(Relaxed));
            rest.truncate(most_calls.min(spare));
        }
        let reads = futures::stream::iter(rest).map(|file| async move { drop(self.text(&file).await) });
        reads.buffer_unordered(READS_AT_ONCE).collect::<()>().await;
        files.iter().filter_map(|file| Some((file.path.clone(), held(file)?))).collect()
    }

    fn hold(&self, bytes: &[u8]) -> Text {
        let text = Some(text::decode(bytes)).filter(|text| !text.contains('\0'))?;
        self.held_bytes.fetch_add(text.len() as u64, Relaxed);
        Some(text.into())
    }

    /// How many more files or folders can be fetched one by one.
    pub fn reads_left(&self) -> usize {
        self.source.read_allowance().saturating_sub(self.single_reads.load(Relaxed))
    }

    fn spend_read(&self) -> Result<()> {
        let allowance = self.source.read_allowance();
        if self.single_reads.fetch_add(1, Relaxed) >= allowance {
            return Err(SourceError(format!("this review has used its {allowance} reads of the repository")));
        }
        Ok(())
    }
}
