//! A commit held in memory, in the forms that GitHub serves.

use std::{collections::BTreeMap, sync::Arc};

use axum::body::Bytes;
use serde_json::{Value, json};
use sha2::Digest;

use super::code::File;

pub struct Commit {
    pub sha: String,
    /// By path: the blob's id and text.
    pub files: BTreeMap<String, Arc<(String, String)>>,
    /// As the API lists changed files.
    pub changes: Vec<Value>,
    pub diff: String,
    pub tree: Bytes,
    pub archive: Bytes,
}

fn id(text: &str) -> String {
    hex::encode(&sha2::Sha256::digest(text)[..20])
}

impl Commit {
    /// Everything is made now, so that serving it costs little.
    pub fn new(base: Option<&Self>, changed: Vec<File>) -> Self {
        let (mut files, mut changes, mut diff) =
            (base.map(|it| it.files.clone()).unwrap_or_default(), vec![], String::new());
        for (path, text) in changed {
            let blob = Arc::new((id(&text), text));
            let old = files.insert(path.clone(), blob.clone());
            let patch = diffy::create_patch(old.as_ref().map_or("", |old| &old.1), &blob.1);
            let patch = diffy::PatchFormatter::new().suppress_blank_empty(false).fmt_patch(&patch).to_string();
            let patch = &patch[patch.find("@@").unwrap()..];
            let (status, mode, from) = match old {
                Some(_) => ("modified", "", format!("a/{path}")),
                None => ("added", "new file mode 100644\n", "/dev/null".into()),
            };
            diff += &format!("diff --git a/{path} b/{path}\n{mode}--- {from}\n+++ b/{path}\n{patch}");
            let [added, removed] = ["\n+", "\n-"].map(|sign| patch.matches(sign).count());
            changes.push(json!({"filename": path, "sha": blob.0, "status": status, "patch": patch.trim_end(),
                                "additions": added, "deletions": removed, "changes": added + removed}));
        }
        let entry = |(path, blob): (&String, &Arc<(String, String)>)| json!({"path": path, "mode": "100644", "type": "blob", "sha": blob.0, "size": blob.1.len()});
        let tree = json!({"tree": Vec::from_iter(files.iter().map(entry)), "truncated": false}).to_string().into();
        let mut archive = tar::Builder::new(flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        for (path, blob) in &files {
            let mut header = tar::Header::new_gnu();
            header.set_size(blob.1.len() as u64);
            archive.append_data(&mut header, format!("root/{path}"), blob.1.as_bytes()).unwrap();
        }
        let archive = archive.into_inner().unwrap().finish().unwrap().into();
        Self { sha: id(&diff), files, changes, diff, tree, archive }
    }
}
