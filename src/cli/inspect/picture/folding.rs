//! Shows a run of items that repeats only once, in a frame that says how often.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::Item;

/// The most items in one repetition.
const LONGEST_RUN: usize = 256;

impl Item {
    /// Equal for items that look the same.
    fn likeness(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        match self {
            Self::Box(_, label) => label.hash(&mut hasher),
            Self::Frame { title, items, .. } => {
                (title, Vec::from_iter(items.iter().map(Self::likeness))).hash(&mut hasher)
            }
        }
        hasher.finish()
    }

    fn boxes(&self, all: &mut Vec<usize>) {
        match self {
            Self::Box(number, _) => all.push(*number),
            Self::Frame { items, .. } => items.iter().for_each(|item| item.boxes(all)),
        }
    }
}

/// The length and count of the repetitions at the start that hide the most items.
fn repetition(items: &[u64]) -> Option<(usize, usize)> {
    let lengths = (1..=LONGEST_RUN.min(items.len() / 2)).rev();
    let count =
        |length| items.chunks_exact(length).take_while(|run| *run == &items[..length]).count();
    let runs = lengths.map(|length| (length, count(length))).filter(|&(_, count)| count > 1);
    runs.max_by_key(|(length, count)| length * (count - 1))
}

/// `shown` starts as the identity, and ends with the box that stands for each.
pub fn fold(items: Vec<Item>, shown: &mut [usize]) -> Vec<Item> {
    let folded = fold_runs(items, shown);
    // A box is hidden behind an earlier one, which may be hidden in turn.
    (0..shown.len()).for_each(|number| shown[number] = shown[shown[number]]);
    folded
}

fn fold_runs(items: Vec<Item>, shown: &mut [usize]) -> Vec<Item> {
    let likenesses: Vec<_> = items.iter().map(Item::likeness).collect();
    let (mut items, mut folded) = (items.into_iter(), Vec::new());
    while items.len() > 0 {
        let Some((length, count)) = repetition(&likenesses[likenesses.len() - items.len()..])
        else {
            folded.extend(items.next().map(|item| match item {
                Item::Frame { title, is_repetition, items } => {
                    Item::Frame { title, is_repetition, items: fold_runs(items, shown) }
                }
                single => single,
            }));
            continue;
        };
        let (first, mut kept, mut hidden) =
            (Vec::from_iter(items.by_ref().take(length)), vec![], vec![]);
        first.iter().for_each(|item| item.boxes(&mut kept));
        items.by_ref().take(length * (count - 1)).for_each(|item| item.boxes(&mut hidden));
        hidden.into_iter().zip(kept.iter().cycle()).for_each(|(own, &twin)| shown[own] = twin);
        let title = format!("{count} times");
        folded.push(Item::Frame { title, is_repetition: true, items: fold_runs(first, shown) });
    }
    folded
}
