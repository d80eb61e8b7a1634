//! Checks that a delivery was signed with the webhook's secret.

use std::borrow::Cow;

use hmac::{Hmac, KeyInit, Mac};
use reqwest::header::HeaderMap;
use sha2::Sha256;

use super::header;
use crate::domain::pull::ForgeKind;

pub struct Signature([u8; 32]);

impl Signature {
    /// It needs only the headers, so an unsigned request can be refused before its body is read.
    pub fn of(kind: ForgeKind, headers: &HeaderMap) -> Option<Self> {
        let digits = match kind {
            ForgeKind::GitHub => headers.get("x-hub-signature-256")?.to_str().ok()?.strip_prefix("sha256=")?,
            ForgeKind::Gitea => header(kind, headers, "signature")?,
        };
        Some(Self(hex::decode(digits).ok()?.try_into().ok()?))
    }

    /// The signed JSON. A form carries it in `payload`: GitHub signs the form, and Gitea the decoded field.
    pub fn verify<'a>(&self, secret: &str, body: &'a [u8]) -> Option<Cow<'a, [u8]>> {
        let signs = |bytes: &[u8]| {
            let mac = Hmac::<Sha256>::new_from_slice(secret.as_bytes()).expect("HMAC takes a key of any length");
            // Compares in constant time.
            mac.chain_update(bytes).verify_slice(&self.0).is_ok()
        };
        let fields = (!body.trim_ascii_start().starts_with(b"{")).then(|| url::form_urlencoded::parse(body));
        match fields.and_then(|mut fields| fields.find(|(name, _)| name == "payload")) {
            Some((_, payload)) => {
                (signs(body) || signs(payload.as_bytes())).then(|| payload.into_owned().into_bytes().into())
            }
            None => signs(body).then_some(body.into()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The example in GitHub's guide to validating deliveries.
    #[test]
    fn githubs_published_example_verifies() {
        let value = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let headers = HeaderMap::from_iter([("x-hub-signature-256".parse().unwrap(), value.parse().unwrap())]);
        let signature = Signature::of(ForgeKind::GitHub, &headers).unwrap();
        assert!(signature.verify("It's a Secret to Everybody", b"Hello, World!").is_some());
        assert!(signature.verify("It's a Secret to Everybody", b"Hello, World! ").is_none());
        assert!(signature.verify("", b"Hello, World!").is_none());
    }
}
