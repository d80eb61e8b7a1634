//! Model results, kept by the content that they rest on.

use std::collections::HashMap;

use async_trait::async_trait;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use crate::{domain::report::ToolRecord, tools::Toolbox};

/// One repository's kept results. A failure to read or write costs only tokens, so neither can fail.
#[async_trait]
pub trait ResultCache: Send + Sync {
    async fn get(&self, keys: &[String]) -> HashMap<String, Value>;
    async fn put(&self, results: Vec<(String, Value)>);
}

/// A key covers what a sub-agent was given. What it then chose to read is checked when the result is reused.
#[derive(Serialize, Deserialize)]
pub struct Kept<T> {
    pub answer: T,
    pub reads: Vec<ToolRecord>,
}

pub struct Memory<'a>(pub Option<&'a dyn ResultCache>);

impl Memory<'_> {
    pub async fn recall<T: DeserializeOwned>(&self, keys: &[String]) -> HashMap<String, Kept<T>> {
        let Some(cache) = self.0.filter(|_| !keys.is_empty()) else { return HashMap::new() };
        let found = cache.get(keys).await.into_iter();
        found.filter_map(|(key, value)| Some((key, serde_json::from_value(value).ok()?))).collect()
    }

    /// The answer under `key`, if what it read is unchanged.
    pub async fn recall_one<T: DeserializeOwned>(&self, key: &str, toolbox: &Toolbox<'_>) -> Option<T> {
        let kept = self.recall::<T>(&[key.to_owned()]).await.remove(key)?;
        toolbox.would_repeat(&kept.reads).await.then_some(kept.answer)
    }

    pub async fn keep<T: Serialize>(&self, results: Vec<(String, Kept<T>)>) {
        if let Some(cache) = self.0 {
            let results = results.into_iter().filter_map(|(key, kept)| Some((key, serde_json::to_value(kept).ok()?)));
            cache.put(results.collect()).await;
        }
    }
}
