//! Which files are left out of a review, and why.

use crate::{
    checks::credentials::Scrutiny,
    domain::{
        diff::{Content, Diff, FileDiff, LineKind, Status},
        paths,
        policy::Policy,
        text::listed,
    },
};

const MAX_PATCH_BYTES: usize = 1 << 20;
const MAX_LINE_BYTES: usize = 20_000;

const LOCK_FILES: &str = "package-lock.json npm-shrinkwrap.json pnpm-lock.yaml bun.lockb go.sum go.work.sum \
                          packages.lock.json Package.resolved gradle.lockfile .terraform.lock.hcl pylock.toml";
const VENDOR_FOLDERS: &str = "node_modules bower_components third_party third-party thirdparty vendored _vendor \
                              site-packages Pods .yarn";
const GENERATED_ENDINGS: &str = ".min.js .min.mjs .min.css .js.map .css.map .pb.go .pb.gw.go .pb.cc .pb.h _pb2.py \
                                 _pb2.pyi _pb2_grpc.py _pb.js _pb.ts .g.dart .freezed.dart .designer.cs .snap";

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LeftOut {
    Ignored,
    LockFile,
    Vendored,
    Generated,
    Oversized,
    Binary,
    Submodule,
    Deleted,
    NoLinesChanged,
    NeverSend,
    NoSkill,
    /// Nobody chose it, so it always makes a review incomplete.
    Withheld,
}

impl LeftOut {
    pub fn reason(self) -> &'static str {
        match self {
            Self::Ignored => "ignored by the policy",
            Self::LockFile => "lock file",
            Self::Vendored => "vendored",
            Self::Generated => "generated",
            Self::Oversized => "oversized",
            Self::Binary => "binary",
            Self::Submodule => "submodule",
            Self::Deleted => "deleted",
            Self::NoLinesChanged => "no lines changed",
            Self::NeverSend => "kept from the model",
            Self::NoSkill => "no skill applies",
            Self::Withheld => "too large for the forge to send",
        }
    }

    fn of(file: &FileDiff, policy: &Policy) -> Option<Self> {
        let name = paths::file_name(&file.path);
        // An author chooses a new file's name and banner, so where a status is at stake those excuse no source.
        let is_new = matches!(file.status, Status::Added | Status::Moved { .. });
        let by_looks = !(policy.fail_on.is_some() && is_new && paths::is_source(&file.path));
        Some(match file.content {
            _ if policy.ignore.matches(&file.path) => Self::Ignored,
            _ if listed(LOCK_FILES, name) || name.ends_with(".lock") => Self::LockFile,
            _ if by_looks && is_vendored(&file.path) => Self::Vendored,
            _ if by_looks && has_generated_name(&file.path) => Self::Generated,
            Content::Submodule => Self::Submodule,
            Content::Binary => Self::Binary,
            _ if file.status == Status::Deleted => Self::Deleted,
            Content::Withheld => Self::Withheld,
            _ if file.hunks.is_empty() => Self::NoLinesChanged,
            _ if by_looks && says_it_is_generated(file) => Self::Generated,
            _ if file.bytes() > MAX_PATCH_BYTES || has_endless_line(file) => Self::Oversized,
            Content::Text => return None,
        })
    }
}

/// For each file of `diff`.
pub fn left_out(diff: &Diff, policy: &Policy) -> Vec<Option<LeftOut>> {
    diff.files.iter().map(|file| LeftOut::of(file, policy)).collect()
}

pub fn scrutiny(file: &FileDiff, left_out: Option<LeftOut>) -> Scrutiny {
    match left_out {
        Some(LeftOut::Vendored | LeftOut::Ignored) => Scrutiny::None,
        Some(LeftOut::Generated) => Scrutiny::Certain,
        _ if paths::is_test(&file.path) || paths::is_prose(&file.path) => Scrutiny::Certain,
        _ => Scrutiny::Full,
    }
}

pub fn has_endless_line(file: &FileDiff) -> bool {
    file.lines().any(|line| line.text.len() > MAX_LINE_BYTES)
}

fn is_vendored(path: &str) -> bool {
    // Deeper down, `vendor` is as likely to be the part of a shop that deals with vendors.
    const HOLDS_VENDOR: &str = "assets static public lib js javascripts css stylesheets";
    let folders: Vec<_> = paths::folder(path).split('/').collect();
    folders.iter().any(|folder| listed(VENDOR_FOLDERS, folder))
        || folders[0] == "vendor"
        || folders.windows(2).any(|pair| pair[1] == "vendor" && listed(HOLDS_VENDOR, pair[0]))
        || folders.windows(2).any(|pair| pair[0] == "vendor" && pair[1].contains('.'))
}

fn has_generated_name(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    GENERATED_ENDINGS.split_whitespace().any(|ending| path.ends_with(ending))
        || paths::file_name(&path).contains(".generated.")
        || path.starts_with("dist/")
        || path.split('/').any(|part| part == "__generated__")
}

/// A generator's banner, in a comment at the top. One that the change adds to a file written by hand does not count.
fn says_it_is_generated(file: &FileDiff) -> bool {
    let top = file.lines().take_while(|line| line.number <= 10);
    let mut trusted = top.filter(|line| line.kind != LineKind::Added || file.status == Status::Added);
    trusted.any(|line| {
        let text = line.text.trim_start().to_ascii_lowercase();
        let is_comment = text.starts_with(['#', '/', '*', '<', ';']) || text.starts_with("--");
        is_comment && (text.contains("@generated") || text.contains("generated") && text.contains("do not edit"))
    })
}
