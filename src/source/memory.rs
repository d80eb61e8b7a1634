//! Files held in memory.

use std::collections::BTreeMap;

use async_trait::async_trait;

use super::{Entry, EntryKind, Result, Source, SourceError};

#[derive(Default)]
pub struct MemorySource(pub BTreeMap<String, Vec<u8>>);

#[async_trait]
impl Source for MemorySource {
    async fn tree(&self) -> Result<Option<Vec<Entry>>> {
        let entry = |(path, bytes): (&String, &Vec<u8>)| Entry {
            path: path.clone(),
            kind: EntryKind::File,
            id: String::new(),
            size: bytes.len() as u64,
        };
        Ok(Some(self.0.iter().map(entry).collect()))
    }

    async fn read(&self, file: &Entry) -> Result<Vec<u8>> {
        self.0.get(&file.path).cloned().ok_or_else(|| SourceError("no such file".into()))
    }
}
