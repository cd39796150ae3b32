//! The slots of lookup keys, shared by the columns of a chunk that use the same keys.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::rc::Rc;

use super::Ranks;

/// Together these bound the cache to a few megabytes, whatever a file claims.
const MOST_ENTRIES: usize = 8;
const MOST_ROWS: usize = 1 << 17;

#[derive(Default)]
pub(in crate::encoding) struct SlotCache(VecDeque<(Vec<usize>, Rc<Ranks>)>);

impl SlotCache {
    /// The slots by `keys`, which are the lanes of `columns`. Only whole lanes are remembered.
    pub(super) fn slots(&mut self, columns: &[usize], keys: &[Cow<[i64]>]) -> Rc<Ranks> {
        if !keys.iter().all(|key| matches!(key, Cow::Borrowed(whole) if whole.len() <= MOST_ROWS)) {
            return Rc::new(Ranks::of_keys(keys));
        }
        let columns = &columns[..keys.len()];
        if let Some((_, known)) = self.0.iter().find(|(known, _)| known == columns) {
            return known.clone();
        }
        let slots = Rc::new(match keys.len() {
            ..=1 => Ranks::of_keys(keys),
            count => {
                let major = self.slots(columns, &keys[..count - 1]);
                major.refined_by(&self.slots(&columns[count - 1..], &keys[count - 1..]))
            }
        });
        self.0.truncate(MOST_ENTRIES - 1);
        self.0.push_front((columns.to_vec(), slots.clone()));
        slots
    }
}
