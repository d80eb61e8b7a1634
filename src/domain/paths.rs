//! What a path says about a file.

use super::text::listed;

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

#[cfg(test)]
mod tests {
    use super::*;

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
