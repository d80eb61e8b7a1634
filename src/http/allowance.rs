//! Bounds the memory of bodies that are not yet verified. When it is full, the largest body gives way, so a flood
//! of large ones cannot keep out a forge's small ones.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard},
};

use tokio_util::sync::CancellationToken;

const MOST_BYTES: usize = 64 << 20;

#[derive(Default)]
pub struct Allowance(Mutex<Holders>);

#[derive(Default)]
struct Holders {
    total: usize,
    issued: u64,
    /// By size, then by number.
    by_size: BTreeMap<(usize, u64), CancellationToken>,
}

pub struct Share<'a> {
    allowance: &'a Allowance,
    key: (usize, u64),
    /// Fires when the body must be dropped.
    pub revoked: CancellationToken,
}

impl Allowance {
    pub fn share(&self) -> Share<'_> {
        let mut holders = self.holders();
        holders.issued += 1;
        Share { allowance: self, key: (0, holders.issued), revoked: CancellationToken::new() }
    }

    fn holders(&self) -> MutexGuard<'_, Holders> {
        self.0.lock().expect("no panic under this lock")
    }
}

impl Holders {
    fn release(&mut self, key: (usize, u64)) {
        self.total -= self.by_size.remove(&key).map_or(0, |_| key.0);
    }
}

impl Share<'_> {
    pub fn grow_to(&mut self, bytes: usize) {
        let mut holders = self.allowance.holders();
        holders.release(self.key);
        self.key.0 = bytes;
        holders.by_size.insert(self.key, self.revoked.clone());
        holders.total += bytes;
        while holders.total > MOST_BYTES
            && let Some(((largest, _), revoked)) = holders.by_size.pop_last()
        {
            holders.total -= largest;
            revoked.cancel();
        }
    }
}

impl Drop for Share<'_> {
    fn drop(&mut self) {
        self.allowance.holders().release(self.key);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_largest_gives_way_and_its_room_is_counted_once() {
        let allowance = Allowance::default();
        let mut shares = [20 << 20, 25 << 20, 19 << 20, 1000].map(|bytes| (allowance.share(), bytes));
        shares.iter_mut().for_each(|(share, bytes)| share.grow_to(*bytes));
        assert_eq!(shares.each_ref().map(|(share, _)| share.revoked.is_cancelled()), [false, true, false, false]);
        drop(shares);
        assert_eq!(allowance.holders().total, 0);
    }
}
