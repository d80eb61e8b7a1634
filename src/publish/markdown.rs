//! Rewrites a model's Markdown with its layout kept and nothing live in it.

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};

use super::inert::{self, BREAK};
use crate::domain::secrets::Masker;

/// Deeper lists and quotes are flattened, since each level indents every line in it.
const MOST_LEVELS: usize = 6;

/// Headings, lists, quotes, tables, emphasis and code stay. A link's address is shown as code, and HTML as text.
pub fn inert(untrusted: &str, masker: &Masker) -> String {
    let (text, mut writer) =
        (masker.mask(&inert::visible(untrusted)), Writer { masker: masker.clone(), ..Writer::default() });
    Parser::new_ext(&text, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH).for_each(|event| writer.take(event));
    writer.end_block();
    writer.output.trim_end().to_owned()
}

#[derive(Default)]
struct Writer {
    /// An escape or an entity can hide a credential until it is undone.
    masker: Masker,
    output: String,
    /// The block so far, and its last words, which are escaped together so that no mention can be put together.
    line: String,
    words: String,
    code: Option<String>,
    /// For each list item or quote that is open: what starts its next line, and what starts those after.
    margins: Vec<(String, String)>,
    /// The next number in each list that is open.
    lists: Vec<Option<u64>>,
    links: Vec<String>,
    /// Its columns, while in a table.
    table: Option<usize>,
}

impl Writer {
    fn take(&mut self, event: Event<'_>) {
        match event {
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                self.code.as_mut().unwrap_or(&mut self.words).push_str(&text);
            }
            Event::Code(code) => self.span(&code),
            Event::SoftBreak | Event::HardBreak if self.line.starts_with('#') => self.words.push(' '),
            Event::SoftBreak | Event::HardBreak => self.end_line(),
            Event::Start(Tag::Strong) | Event::End(TagEnd::Strong) => self.mark("**"),
            Event::Start(Tag::Emphasis) | Event::End(TagEnd::Emphasis) => self.mark("*"),
            Event::Start(Tag::Strikethrough) | Event::End(TagEnd::Strikethrough) => self.mark("~~"),
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                self.links.push(dest_url.into_string())
            }
            Event::End(TagEnd::Link | TagEnd::Image) => {
                if let Some(address) = self.links.pop().filter(|address| !self.words.ends_with(address.as_str())) {
                    self.words.push(' ');
                    self.span(&address);
                }
            }
            Event::Start(Tag::TableHead | Tag::TableRow) => self.line.push('|'),
            Event::Start(Tag::TableCell) => self.line.push(' '),
            Event::End(TagEnd::TableCell) => self.mark(" |"),
            Event::End(TagEnd::TableRow) => self.end_line(),
            Event::End(TagEnd::TableHead) => {
                self.end_line();
                self.write(&format!("|{}", "---|".repeat(self.table.unwrap_or(0))));
            }
            other => self.block(other),
        }
    }

    fn block(&mut self, event: Event<'_>) {
        self.end_block();
        match event {
            Event::Start(Tag::Heading { level, .. }) => self.line = "#".repeat(level as usize) + " ",
            Event::Rule => self.line = "***".into(),
            Event::Start(Tag::CodeBlock(_)) => self.code = Some(String::new()),
            Event::End(TagEnd::CodeBlock) => {
                inert::block(&self.code.take().unwrap_or_default(), " ").lines().for_each(|line| self.write(line));
                self.write("");
            }
            Event::Start(Tag::Table(columns)) => self.table = Some(columns.len()),
            Event::End(TagEnd::Table) => {
                self.table = None;
                self.write("");
            }
            Event::Start(Tag::List(first)) => self.lists.push(first.map(|number| number.min(9999))),
            Event::End(TagEnd::List(_)) => drop(self.lists.pop()),
            Event::Start(Tag::Item) => {
                let number =
                    self.lists.last_mut().and_then(Option::as_mut).map(|next| std::mem::replace(next, *next + 1));
                let sign = number.map_or("- ".into(), |number| format!("{number}. "));
                self.margins.push((sign.clone(), " ".repeat(sign.len())));
            }
            Event::Start(Tag::BlockQuote(_)) => self.margins.push(("> ".into(), "> ".into())),
            Event::End(TagEnd::Item) => drop(self.margins.pop()),
            Event::End(TagEnd::BlockQuote(_)) => {
                self.margins.pop();
                self.write("");
            }
            _ => {}
        }
    }

    fn flush_words(&mut self) {
        let words = std::mem::take(&mut self.words).replace(['\n', '\t'], " ");
        let words = if self.line.is_empty() { words.trim_start() } else { &words };
        // At the start of a line, a sign or a number can open a list, a heading or a slash command.
        if self.line.is_empty() && words.starts_with(|c: char| !c.is_alphabetic()) {
            self.line.push(BREAK);
        }
        inert::escape(&self.masker.mask(&inert::visible(words)), &mut self.line);
        // What follows may be joined to these words once the marks between them are gone.
        if words.ends_with(['@', '#', '!', ':', '&', '%', '^']) {
            self.line.push(BREAK);
        }
    }

    fn mark(&mut self, mark: &str) {
        self.flush_words();
        if self.line.is_empty() && mark == "~~" {
            self.line.push(BREAK);
        }
        self.line += mark;
    }

    fn span(&mut self, code: &str) {
        self.flush_words();
        let span = inert::code(&self.masker.mask(code));
        // Two spans side by side would read as one longer fence.
        self.line.extend(self.line.ends_with('`').then_some(BREAK));
        if !code.trim().is_empty() {
            self.line += &if self.table.is_some() { span.replace('|', "¦") } else { span };
        }
    }

    fn end_line(&mut self) {
        self.flush_words();
        let line = std::mem::take(&mut self.line);
        self.write(line.trim_end().trim_end_matches(BREAK));
    }

    fn end_block(&mut self) {
        if !self.line.is_empty() || !self.words.trim().is_empty() {
            self.end_line();
            self.write("");
        }
    }

    fn write(&mut self, line: &str) {
        let mut whole = String::new();
        for (next, rest) in self.margins.iter_mut().take(MOST_LEVELS) {
            whole += &std::mem::replace(next, rest.clone());
        }
        self.output.extend([(whole + line).trim_end(), "\n"]);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn layout_stays() {
        let written = "## Review\n\n1. **High**: see `a.py:3`\n\n   ```\n   x = 1\n   ```\n2. *Low*\n   - one\n\n> Quoted\n\n\
                       | A | B |\n|---|---|\n| 1 | [docs](https://x.test) |";
        let wanted = "## Review\n\n1. **High**: see `a.py:3`\n\n    ```\n    x = 1\n    ```\n\n2. *Low*\n\n   - one\n\n> Quoted\n>\n\n\
                      | A | B |\n|---|---|\n| 1 | docs `https://x.test` |";
        assert_eq!(inert(written, &Masker::default()).replace(BREAK, ""), wanted);
    }

    #[test]
    fn lines_stay_apart_and_an_escape_hides_no_credential() {
        let masker = Masker::default().knowing(["our_own_credential_1".into()]);
        assert_eq!(
            inert("One\nTwo our\\_own&#95;credential_1\n\n---\nEnd", &masker),
            "One\nTwo \\[masked\\]\n\n***\n\nEnd"
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 6000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn nothing_live_survives(
            pieces in prop::collection::vec(prop::sample::select([&inert::HOSTILE[..], &["|a|\n|-|\n|", "|", "@", "team", "**", "\n\n", "# "]].concat()), 1..14)
        ) {
            let markdown = inert(&pieces.concat(), &Masker::default()) + "\n\nEnd";
            let (mut words, mut in_block) = (String::new(), false);
            for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES | Options::ENABLE_STRIKETHROUGH) {
                match event {
                    Event::Start(Tag::CodeBlock(_)) => in_block = true,
                    Event::End(TagEnd::CodeBlock) => in_block = false,
                    Event::Text(text) if !in_block => words += &text,
                    Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Image { .. }) => {
                        prop_assert!(false, "{event:?} in {markdown:?}");
                    }
                    _ => words += " ",
                }
            }
            prop_assert!(words.ends_with("End "), "{markdown:?}");
            for live in ["@t", "@x", "#1", "://", "www."] {
                prop_assert!(!words.contains(live), "{live} in {markdown:?}");
            }
            prop_assert!(!markdown.contains("<!-- tercet:") && !markdown.lines().any(|line| line.starts_with('/')));
        }
    }
}
