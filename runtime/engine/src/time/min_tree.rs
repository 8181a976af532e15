//! The least of many numbers that change one at a time.

/// A tournament tree: a change costs a logarithm at most, and the minimum is at the root.
pub struct MinTree {
    /// Node `n` holds the lesser of nodes `2n` and `2n + 1`. The second half are the slots.
    nodes: Vec<i64>,
}

impl MinTree {
    /// A tree in which every slot holds `i64::MAX`.
    pub fn new() -> Self {
        MinTree { nodes: vec![i64::MAX; 2] }
    }

    #[inline]
    pub fn set(&mut self, slot: usize, value: i64) {
        while slot >= self.slots() {
            self.double();
        }
        let mut node = self.slots() + slot;
        self.nodes[node] = value;
        while node > 1 {
            let least = self.nodes[node].min(self.nodes[node ^ 1]);
            node /= 2;
            if std::mem::replace(&mut self.nodes[node], least) == least {
                break;
            }
        }
    }

    #[inline]
    pub fn min(&self) -> i64 {
        self.nodes[1]
    }

    /// The first slot that holds the minimum.
    pub fn min_slot(&self) -> usize {
        let mut node = 1;
        while node < self.slots() {
            node = 2 * node + usize::from(self.nodes[2 * node] > self.min());
        }
        node - self.slots()
    }

    #[inline]
    fn slots(&self) -> usize {
        self.nodes.len() / 2
    }

    #[cold]
    fn double(&mut self) {
        let slots = self.slots();
        let mut nodes = vec![i64::MAX; 4 * slots];
        nodes[2 * slots..3 * slots].copy_from_slice(&self.nodes[slots..]);
        for node in (1..2 * slots).rev() {
            nodes[node] = nodes[2 * node].min(nodes[2 * node + 1]);
        }
        self.nodes = nodes;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_plain_list() {
        let (mut tree, mut list) = (MinTree::new(), [i64::MAX; 100]);
        for step in 0..5000_u64 {
            let random = xxhash_rust::xxh3::xxh3_64(&step.to_le_bytes());
            let (slot, value) = ((random % 100).min(step) as usize, (random >> 56) as i64);
            tree.set(slot, value);
            list[slot] = value;
            let least = list.iter().copied().zip(0..).min();
            assert_eq!(Some((tree.min(), tree.min_slot())), least);
        }
    }
}
