//! The tokens that one review may spend.

use std::sync::Arc;

use async_trait::async_trait;
use tokio::sync::Mutex;

/// Tokens are drawn in blocks, so that a typical review asks once.
const BLOCK: u64 = 50_000;

/// A budget shared with other reviews.
#[async_trait]
pub trait Ledger: Send + Sync {
    /// Sets aside up to `tokens`.
    async fn draw(&self, tokens: u64) -> Grant;

    /// Corrects what was drawn to what was spent.
    async fn settle(&self, drawn: u64, spent: u64);
}

pub struct Grant {
    pub tokens: u64,
    /// Why it is less than was asked for.
    pub shortfall: Option<Shortfall>,
}

#[derive(Debug, Clone, PartialEq, thiserror::Error)]
pub enum Shortfall {
    #[error("the token budget for {0} is spent")]
    Spent(&'static str),
    #[error("the token budget could not be checked")]
    Unknown,
}

pub struct Budget {
    limit: u64,
    ledger: Option<Arc<dyn Ledger>>,
    /// Fair, so tokens go to sub-agents in the order that they ask.
    account: Mutex<Account>,
}

#[derive(Default)]
struct Account {
    drawn: u64,
    /// Spent, or reserved for a request under way.
    used: u64,
}

impl Budget {
    pub fn new(limit: u64, ledger: Option<Arc<dyn Ledger>>) -> Self {
        Self { limit, ledger, account: Mutex::default() }
    }

    pub async fn reserve(&self, tokens: u64) -> Result<(), Shortfall> {
        let mut account = self.account.lock().await;
        self.cover(&mut account, tokens).await?;
        account.used += tokens;
        Ok(())
    }

    /// Whether `tokens` more could be reserved now.
    pub async fn has_room_for(&self, tokens: u64) -> bool {
        self.cover(&mut *self.account.lock().await, tokens).await.is_ok()
    }

    async fn cover(&self, account: &mut Account, tokens: u64) -> Result<(), Shortfall> {
        let needed = account.used + tokens;
        if needed > self.limit {
            return Err(Shortfall::Spent("one review"));
        }
        if let Some(ledger) = self.ledger.as_ref().filter(|_| needed > account.drawn) {
            let grant = ledger.draw((needed - account.drawn).max(BLOCK).min(self.limit - account.drawn)).await;
            account.drawn += grant.tokens;
            if needed > account.drawn {
                return Err(grant.shortfall.unwrap_or(Shortfall::Unknown));
            }
        }
        Ok(())
    }

    /// Replaces a reservation with what the request really cost.
    pub async fn correct(&self, reserved: u64, spent: u64) {
        let mut account = self.account.lock().await;
        account.used = (account.used + spent).saturating_sub(reserved);
    }

    /// Returns what was not spent to the ledger. Call it even if the review was cancelled.
    pub async fn close(self) {
        let Account { drawn, used } = self.account.into_inner();
        if let Some(ledger) = self.ledger.filter(|_| drawn != used) {
            ledger.settle(drawn, used).await;
        }
    }
}
