//! The team's written conventions, from the branch that an author cannot change.

use std::{collections::HashMap, sync::Arc};

use crate::{
    domain::{paths, secrets::Masker, text},
    source::{Files, MAX_FILE_BYTES, Result},
    tools::Gateway,
};

const NAMES: [&str; 3] = ["REVIEW.md", "AGENTS.md", "CLAUDE.md"];

#[derive(Default)]
pub struct Conventions {
    by_folder: HashMap<String, Vec<Document>>,
    /// The deepest folders were left out, for want of calls to the forge.
    pub is_partial: bool,
}

pub struct Document {
    pub path: String,
    pub text: Arc<str>,
    pub digest: String,
}

impl Conventions {
    /// Reads the documents in the folders above `changed`.
    pub async fn load(files: &Files, changed: &[&str], gateway: &Gateway<'_>) -> Result<Self> {
        let folders = changed.iter().flat_map(|path| paths::ancestors(path));
        let by_depth = folders.map(|folder| (paths::ancestors(&paths::join(folder, "-")).count(), folder));
        let (mut found, mut conventions) = (Vec::new(), Self::default());
        for (_, folder) in by_depth.collect::<std::collections::BTreeSet<_>>() {
            if files.reads_left() <= found.len() + 2 * NAMES.len() {
                conventions.is_partial = true;
                break;
            }
            for name in NAMES {
                for name in [name, &name.to_lowercase()] {
                    let entry = files.entry(&paths::join(folder, name)).await?;
                    found.extend(entry.filter(|e| e.size <= MAX_FILE_BYTES && !gateway.never_send.matches(&e.path)));
                }
            }
        }
        let reads = found.iter().map(|entry| files.read(&entry.path));
        for (entry, text) in found.iter().zip(futures::future::try_join_all(reads).await?) {
            conventions.add(&entry.path, &text.unwrap_or_default(), gateway.masker);
        }
        Ok(conventions)
    }

    fn add(&mut self, path: &str, text: &str, masker: &Masker) {
        let text: Arc<str> = masker.mask_file(path, text.trim()).replace('\r', "").into();
        let documents = self.by_folder.entry(paths::folder(path).to_owned()).or_default();
        // One of these files is often a copy of another.
        if !text.is_empty() && documents.iter().all(|other| other.text != text) {
            documents.push(Document { path: path.to_owned(), digest: text::digest([&*text]), text });
        }
    }

    /// The documents over `path`, nearest first.
    pub fn over<'a>(&'a self, path: &'a str) -> impl Iterator<Item = &'a Document> {
        paths::ancestors(path).filter_map(|folder| self.by_folder.get(folder)).flatten()
    }

    /// The documents over any of `changed`, nearest first, in at most `limit` bytes. Also whether some were cut.
    pub fn write(&self, changed: &[&str], limit: usize) -> (String, bool) {
        let mut documents: Vec<_> = changed.iter().flat_map(|path| self.over(path)).collect();
        documents.sort_by_key(|document| {
            (std::cmp::Reverse(document.path.matches('/').count()), paths::folder(&document.path))
        });
        let mut seen = std::collections::HashSet::new();
        documents.retain(|document| seen.insert(&document.path));
        let write = |document: &&Document| {
            let scope = paths::join(paths::folder(&document.path), "**");
            format!("\n\n<conventions from=\"{}\" for=\"{scope}\">\n{}\n</conventions>", document.path, document.text)
        };
        let mut text: String = documents.iter().map(write).collect();
        let was_cut = text.len() > limit;
        text.truncate(text.floor_char_boundary(limit));
        (text, was_cut)
    }

    /// The document over `path` that holds `quote`, whatever its line breaks and emphasis.
    pub fn source_of<'a>(&'a self, path: &'a str, quote: &str) -> Option<&'a Document> {
        let letters = |text: &str| text.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
        let quote = Some(letters(quote)).filter(|quote| !quote.is_empty())?;
        self.over(path).find(|document| letters(&document.text).contains(&quote))
    }
}
