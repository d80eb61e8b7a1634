//! What a path says about a file.

use globset::{GlobBuilder, GlobSet, GlobSetBuilder};

pub fn file_name(path: &str) -> &str {
    path.rsplit('/').next().unwrap_or(path)
}

/// The folder that holds `path`; empty at the root.
pub fn folder(path: &str) -> &str {
    path.rsplit_once('/').map_or("", |(folder, _)| folder)
}

/// The folders above `path`, nearest first, ending with the root.
pub fn ancestors(path: &str) -> impl Iterator<Item = &str> {
    std::iter::successors(Some(folder(path)), |above| (!above.is_empty()).then(|| folder(above)))
}

pub fn join(folder: &str, name: &str) -> String {
    if folder.is_empty() { name.to_owned() } else { format!("{folder}/{name}") }
}

pub fn extension(path: &str) -> String {
    file_name(path).rsplit_once('.').map_or(String::new(), |(_, extension)| extension.to_ascii_lowercase())
}

/// By the usual layouts only, since a file taken for a test is checked less: `ab_testing/spec_parser.py` is none.
pub fn is_test(path: &str) -> bool {
    const FOLDERS: &str = "test tests testdata testutil testutils spec specs fixtures mocks e2e cypress";
    let name = file_name(path);
    let stem = name.split('.').next().unwrap_or_default();
    let is_test_folder =
        |name: &str| listed(FOLDERS, name.trim_matches('_')) || name.ends_with("-tests") || name.ends_with("_tests");
    folder(path).split('/').any(is_test_folder)
        || listed("test tests conftest", stem)
        || stem.starts_with("test_")
        || ["Test", "Tests", "_test", "_tests", "_spec"].iter().any(|ending| stem.ends_with(ending))
        || name.split('.').skip(1).any(|part| listed("test spec cy stories e2e-spec", part))
}

pub fn is_prose(path: &str) -> bool {
    listed("md mdx markdown rst txt adoc po pot", &extension(path))
}

/// By its name alone, for when its content is not at hand.
pub fn is_binary(path: &str) -> bool {
    const KINDS: &str = "png jpg jpeg gif webp avif ico icns bmp tiff psd pdf woff woff2 ttf otf eot zip gz tgz bz2 xz 7z jar war \
                         mp3 mp4 mov webm ogg wav exe dll so dylib a o class wasm pyc bin dat db sqlite docx xlsx pptx mo";
    listed(KINDS, &extension(path))
}

/// Whether its name is that of something that runs, or says what runs.
pub fn is_source(path: &str) -> bool {
    const KINDS: &str = "py pyi pyw js jsx mjs cjs ts tsx mts cts vue svelte go java kt kts scala groovy gradle rb rake erb \
                         php phtml rs c h cc cpp cxx hpp hh cs fs vb m mm swift dart ex exs erl hs clj lua pl pm r jl zig \
                         sh bash zsh ps1 bat cmd sql tf hcl yml yaml toml html htm jsp cshtml sol";
    listed(KINDS, &extension(path)) || !file_name(path).contains('.')
}

/// Settings files and scripts, where a value needs no quotes.
pub fn has_bare_values(path: &str) -> bool {
    let name = file_name(path).to_ascii_lowercase();
    listed("env yml yaml ini cfg cnf conf properties sh bash zsh service txt md", &extension(path))
        || [".env", "dockerfile", "makefile", "credentials"].iter().any(|start| name.starts_with(start))
        || name.starts_with('.') && name.ends_with("rc")
}

/// Whether `word` is in a space-separated list, in any letter case.
pub fn listed(list: &str, word: &str) -> bool {
    list.split_whitespace().any(|each| each.eq_ignore_ascii_case(word))
}

/// Comma-separated globs, read as `.gitignore` reads them: one with no `/` matches at any depth, a folder covers what
/// is in it, and a leading `!` makes an exception. Letter case is ignored.
#[derive(Debug, Clone, Default)]
pub struct Globs {
    wanted: Option<GlobSet>,
    excepted: Option<GlobSet>,
}

impl Globs {
    pub fn parse(list: &str) -> Result<Self, String> {
        let (excepted, wanted): (Vec<_>, Vec<_>) = split_outside_braces(list).partition(|glob| glob.starts_with('!'));
        Ok(Self { wanted: build(&wanted)?, excepted: build(&excepted)? })
    }

    /// Globs over `forge:owner/name`, with the forge optional. A bare `acme` must not match `stranger/acme`.
    pub fn of_repositories(list: &str) -> Result<Self, String> {
        match split_outside_braces(list).find(|glob| !glob.contains('/') && !matches!(*glob, "*" | "**")) {
            Some(glob) => Err(format!("`{glob}` names no owner; write OWNER/REPO or OWNER/*")),
            None => {
                let is_whole = |glob: &str| glob.contains(':') || glob.starts_with("**") || glob == "*";
                Self::prefixed(split_outside_braces(list), |glob| if is_whole(glob) { "" } else { "*:" })
            }
        }
    }

    /// `release` must not match `fix/release`.
    pub fn of_branches(globs: &[String]) -> Result<Self, String> {
        Self::prefixed(globs.iter().map(String::as_str), |_| "/")
    }

    fn prefixed<'a>(
        globs: impl Iterator<Item = &'a str>,
        prefix: impl Fn(&str) -> &'static str,
    ) -> Result<Self, String> {
        let rewrite = |written: &str| {
            let (sign, glob) = written.split_at(usize::from(written.starts_with('!')));
            format!("{sign}{}{}\n", prefix(glob), glob.trim_start_matches('/'))
        };
        Self::parse(&globs.map(rewrite).collect::<String>())
    }

    /// A list of only exceptions matches everything else; an empty list matches nothing.
    pub fn matches(&self, path: &str) -> bool {
        let wanted = self.wanted.as_ref().map_or(self.excepted.is_some(), |set| set.is_match(path));
        wanted && !self.excepted.as_ref().is_some_and(|set| set.is_match(path))
    }
}

fn split_outside_braces(list: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0;
    list.split(move |c| {
        depth += i32::from(c == '{') - i32::from(c == '}');
        c == '\n' || c == ',' && depth <= 0
    })
    .map(str::trim)
    .filter(|glob| !glob.is_empty())
}

fn build(globs: &[&str]) -> Result<Option<GlobSet>, String> {
    let mut set = GlobSetBuilder::new();
    for written in globs {
        let glob = written.trim_start_matches('!').trim_end_matches('/');
        let depth = if glob.contains('/') { "" } else { "**/" };
        let glob = glob.trim_start_matches("./").trim_start_matches('/');
        let pattern = format!("{depth}{glob}");
        // `!*.md` must not excuse the code in a folder named `x.md`.
        let files_only = written.starts_with('!') && !written.ends_with('/') && file_name(glob).contains(['*', '{']);
        for pattern in (!files_only).then(|| format!("{pattern}/**")).into_iter().chain([pattern]) {
            let built = GlobBuilder::new(&pattern).literal_separator(true).case_insensitive(true).build();
            set.add(built.map_err(|error| format!("`{written}` is not a glob: {}", error.kind()))?);
        }
    }
    (!globs.is_empty()).then(|| set.build().map_err(|error| error.to_string())).transpose()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn globs_read_like_gitignore() {
        let globs = Globs::parse("*.{py,rs}, /deploy/, src/*.go, !legacy").unwrap();
        for path in ["a.py", "x/y/A.RS", "deploy/k8s/a.yml", "src/a.go"] {
            assert!(globs.matches(path), "{path}");
        }
        for path in ["a.ts", "x/deploy/a.yml", "src/x/a.go", "x/legacy/a.py"] {
            assert!(!globs.matches(path), "{path}");
        }
    }

    #[test]
    fn exceptions_alone_match_the_rest_and_nothing_matches_nothing() {
        assert!(Globs::parse("!*.md").unwrap().matches("a.py"));
        assert!(Globs::parse("!*.md").unwrap().matches("x.md/a.py"));
        assert!(!Globs::parse("!*.md").unwrap().matches("a.md"));
        assert!(!Globs::parse(" ").unwrap().matches("a.py"));
        assert!(Globs::parse("[a").unwrap_err().contains("`[a` is not a glob"));
    }

    #[test]
    fn a_test_is_known_by_its_layout_not_by_a_word() {
        for path in ["src/__tests__/a.js", "a_test.go", "test_a.py", "a.spec.ts", "src/ATest.java", "spec/a.rb"] {
            assert!(is_test(path), "{path}");
        }
        for path in ["ab_testing/spec_parser.py", "contest.py", "src/mock-exam.js"] {
            assert!(!is_test(path), "{path}");
        }
    }

    #[test]
    fn ancestors_come_nearest_first() {
        assert_eq!(ancestors("a/b/c.py").collect::<Vec<_>>(), ["a/b", "a", ""]);
    }
}
