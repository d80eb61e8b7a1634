//! Which models there are, and how to reach them.

use std::collections::BTreeMap;

use secrecy::SecretString;
use serde_json::{Map, Value};

use super::sources::{Result, SettingError, Sources};

/// Below this, instructions and tools leave no room for code.
const SMALLEST_CONTEXT: usize = 4096;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Provider {
    Anthropic,
    OpenAi,
    Gemini,
    Ollama,
}

struct Defaults {
    provider: Provider,
    name: &'static str,
    url: &'static str,
    key_variable: &'static str,
}

const fn defaults(provider: Provider, name: &'static str, url: &'static str, key_variable: &'static str) -> Defaults {
    Defaults { provider, name, url, key_variable }
}

const PROVIDERS: [Defaults; 4] = [
    defaults(Provider::Anthropic, "anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    defaults(Provider::OpenAi, "openai", "https://api.openai.com/v1", "OPENAI_API_KEY"),
    defaults(Provider::Gemini, "gemini", "https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_KEY"),
    defaults(Provider::Ollama, "ollama", "http://localhost:11434", "OLLAMA_API_KEY"),
];

#[derive(Debug, Clone)]
pub struct ModelSettings {
    pub provider: Provider,
    /// As the provider knows it.
    pub name: String,
    /// `PROVIDER/NAME`.
    pub label: String,
    pub url: String,
    pub key: Option<SecretString>,
    pub context_tokens: usize,
    /// Requests at once to this endpoint.
    pub concurrency: usize,
    pub params: Map<String, Value>,
}

#[derive(Debug, Clone)]
pub struct ModelsSettings {
    pub main: ModelSettings,
    pub fallback: Option<ModelSettings>,
    pub verifier: Option<ModelSettings>,
    pub by_skill: BTreeMap<String, ModelSettings>,
}

impl ModelsSettings {
    /// `None` means that only rules run.
    pub fn read(sources: &Sources) -> Result<Option<Self>> {
        let main = ModelSettings::read(sources, "TERCET_MODEL", None)?;
        let other = |variable: &str| match ModelSettings::read(sources, variable, main.as_ref())? {
            Some(_) if main.is_none() => Err(SettingError::new(variable, "set TERCET_MODEL too, or remove this")),
            model => Ok(model),
        };
        let mut by_skill = BTreeMap::new();
        for (skill, _) in sources.names().filter_map(|name| name.strip_prefix("TERCET_SKILL_")?.rsplit_once("_MODEL")) {
            let model = other(&format!("TERCET_SKILL_{skill}_MODEL"))?;
            by_skill.extend(model.map(|model| (skill.to_lowercase().replace('_', "-"), model)));
        }
        let (fallback, verifier) = (other("TERCET_FALLBACK_MODEL")?, other("TERCET_VERIFY_MODEL")?);
        Ok(main.map(|main| Self { main, fallback, verifier, by_skill }))
    }

    /// The model `label` for every purpose, to be scored. It shares `TERCET_MODEL`'s endpoint if they share a provider.
    pub fn only(label: &str, sources: &Sources) -> Result<Self> {
        let usual = ModelSettings::read(sources, "TERCET_MODEL", None)?;
        let main = ModelSettings::labelled(sources, "--model", label, Tuning::default(), usual.as_ref())?;
        let params = usual.filter(|usual| usual.label == main.label).map(|usual| usual.params).unwrap_or_default();
        Ok(Self { main: ModelSettings { params, ..main }, fallback: None, verifier: None, by_skill: BTreeMap::new() })
    }
}

/// The variables that go with a model's own: `_URL`, `_KEY` and so on.
#[derive(Default)]
struct Tuning {
    url: Option<String>,
    key: Option<SecretString>,
    context_tokens: Option<usize>,
    concurrency: Option<usize>,
    params: Option<Map<String, Value>>,
}

impl Tuning {
    fn read(sources: &Sources, variable: &str) -> Result<Self> {
        let with = |suffix| format!("{variable}_{suffix}");
        let context = |value: &str| {
            let tokens = value.parse().ok().filter(|tokens| (SMALLEST_CONTEXT..1 << 30).contains(tokens));
            tokens.ok_or(format!("`{value}` is not a number of tokens; a review needs at least {SMALLEST_CONTEXT}"))
        };
        let params = |value: &str| {
            serde_json::from_str(value).or(Err(r#"write a JSON object, such as {"temperature": 0}"#.into()))
        };
        Ok(Self {
            url: sources.url(&with("URL"))?,
            key: sources.secret(&with("KEY"))?,
            context_tokens: sources.read(&with("CONTEXT"), context)?,
            concurrency: sources.count(&with("CONCURRENCY"))?,
            params: sources.read(&with("PARAMS"), params)?,
        })
    }
}

impl ModelSettings {
    fn read(sources: &Sources, variable: &str, main: Option<&Self>) -> Result<Option<Self>> {
        let tuning = Tuning::read(sources, variable)?;
        // Parameters alone tune the main model for one use.
        let inherited = main.filter(|_| tuning.params.is_some()).map(|main| main.label.clone());
        sources
            .text(variable)
            .or(inherited)
            .map(|label| Self::labelled(sources, variable, &label, tuning, main))
            .transpose()
    }

    /// A model on `main`'s provider, with no URL of its own, shares `main`'s endpoint and key.
    fn labelled(sources: &Sources, variable: &str, label: &str, tuning: Tuning, main: Option<&Self>) -> Result<Self> {
        let (defaults, name) = split_label(label).ok_or_else(|| {
            let form = "PROVIDER/NAME, where PROVIDER is anthropic, openai (any compatible server), gemini or ollama";
            SettingError::new(variable, format!("`{label}` is not {form}"))
        })?;
        let provider = defaults.provider;
        let shared = main.filter(|main| main.provider == provider && tuning.url.is_none());
        let url = tuning.url.map(|url| with_api_root(&url, defaults.url)).or(shared.map(|main| main.url.clone()));
        let url = url.unwrap_or(defaults.url.into());
        let key = match tuning.key.or(shared.and_then(|main| main.key.clone())) {
            None => sources.secret(defaults.key_variable)?,
            key => key,
        };
        if key.is_none() && url == defaults.url && provider != Provider::Ollama {
            return Err(match variable.starts_with("TERCET_") {
                true => SettingError::new(
                    format!("{variable}_KEY"),
                    format!("not set; set it or {}", defaults.key_variable),
                ),
                false => SettingError::new(defaults.key_variable, format!("not set, and {label} needs it")),
            });
        }
        let is_translated =
            |name: &&String| crate::domain::text::listed("temperature top_p max_tokens reasoning_effort", name);
        if let Some(name) =
            tuning.params.iter().flat_map(Map::keys).find(|name| provider == Provider::Ollama && !is_translated(name))
        {
            return Err(SettingError::new(
                format!("{variable}_PARAMS"),
                format!("`{name}` cannot be sent to Ollama; set it on the server"),
            ));
        }
        // Ollama serves 4,096 tokens unless told otherwise, and drops the rest of a prompt without a word.
        let (usual_context, usual_concurrency) = match shared {
            Some(main) => (main.context_tokens, main.concurrency),
            None if provider == Provider::Ollama => (SMALLEST_CONTEXT, 1),
            None => (128_000, 64),
        };
        Ok(Self {
            provider,
            label: format!("{}/{name}", defaults.name),
            name: name.to_owned(),
            url,
            key,
            context_tokens: tuning.context_tokens.unwrap_or(usual_context),
            concurrency: tuning.concurrency.unwrap_or(usual_concurrency),
            params: tuning.params.unwrap_or_default(),
        })
    }
}

fn split_label(label: &str) -> Option<(&'static Defaults, &str)> {
    let (provider, name) = label.split_once('/').filter(|(_, name)| !name.is_empty())?;
    Some((PROVIDERS.iter().find(|each| each.name.eq_ignore_ascii_case(provider))?, name))
}

/// Providers' own SDKs take a bare host and add the version, so people write it that way.
fn with_api_root(url: &str, usual: &str) -> String {
    let path = |url: &str| url.splitn(4, '/').nth(3).map(str::to_owned);
    match (path(url), path(usual)) {
        (None, Some(root)) => format!("{url}/{root}"),
        _ => url.to_owned(),
    }
}
