//! The working memory of calls. It belongs to no thread, so an idle one keeps none.

use std::sync::Mutex;

use hlolift::Scratch;

/// Each call takes the first that is free. One that another thread held at a fork stays taken in the child.
static SLOTS: [Mutex<Option<Box<Scratch>>>; 256] = [const { Mutex::new(None) }; _];

pub fn with_scratch<T>(work: impl FnOnce(&mut Scratch) -> T) -> T {
    let fresh = || {
        let mut scratch = Box::<Scratch>::default();
        scratch.cancel_when(crate::devices::running::is_cancelled);
        scratch
    };
    match SLOTS.iter().find_map(|slot| slot.try_lock().ok()) {
        Some(mut slot) => work(slot.get_or_insert_with(fresh)),
        None => work(&mut fresh()),
    }
}

/// A part of each model. When one goes, so does the large memory that no call is using.
pub struct User;

impl Drop for User {
    fn drop(&mut self) {
        const MOST_SPARED_BYTES: usize = 1 << 20;
        for slot in &SLOTS {
            // The lock is released first, since freeing a result may call its owner.
            let idle = slot
                .try_lock()
                .map(|mut slot| slot.take_if(|scratch| scratch.kept_bytes() > MOST_SPARED_BYTES));
            drop(idle);
        }
    }
}
