//! A forked child can call, compile and drop models, whatever its parent's threads were doing.

use std::os::unix::process::ExitStatusExt;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::process::ExitStatus;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::{fs, thread};

use hlolift::{Model, Options, ShapeCache};

use super::{filled, product, wait_until};
use crate::compiled::trials_of;

trials_of!(a_child_has_workers_and_drops_models, a_fork_may_come_during_any_work);

pub fn in_child(work: impl FnOnce()) -> ExitStatus {
    // SAFETY: the child leaves through `_exit`, and the alarm ends it if it hangs.
    unsafe {
        let (child, mut status) = (libc::fork(), 0);
        if child == 0 {
            libc::alarm(60);
            libc::_exit(catch_unwind(AssertUnwindSafe(work)).is_err().into());
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
        ExitStatus::from_raw(status)
    }
}

const SIZE: usize = 256;

fn cache() -> ShapeCache {
    let (mut model, mut options) = (Model::from_text(&product(SIZE)).unwrap(), Options::default());
    model.bind("w", filled(&[SIZE, SIZE], 1.0)).unwrap();
    options.threads = Some(3);
    ShapeCache::with_capacity(model, options, 2.try_into().unwrap())
}

fn call(cache: &ShapeCache, rows: usize) {
    let x = filled(&[rows, SIZE], 1.0);
    let mut instance = cache.get(&[x.ty().clone()]).unwrap().instance().unwrap();
    assert_eq!(instance.call(&[x]).unwrap(), [filled(&[rows, SIZE], SIZE as f32)]);
}

fn workers() -> usize {
    let tasks = fs::read_dir("/proc/self/task").unwrap().flatten();
    let names = tasks.filter_map(|task| fs::read_to_string(task.path().join("comm")).ok());
    names.filter(|name| name.starts_with("hlolift-")).count()
}

fn a_child_has_workers_and_drops_models() {
    let mut inherited = Some(cache());
    call(inherited.as_ref().unwrap(), 96);
    assert!(in_child(|| inherited = None).success());
    for is_new in [false, true] {
        let status = in_child(|| {
            let own = if is_new { cache() } else { inherited.take().unwrap() };
            call(&own, 96);
            wait_until(|| workers() == 2);
            inherited = None;
            drop(own);
            wait_until(|| workers() == 0);
        });
        assert!(status.success(), "{status}");
    }
}

/// One thread keeps the pool busy, and one keeps compiling the shapes that the children ask for.
fn a_fork_may_come_during_any_work() {
    let (calling, compiling, is_over) = (cache(), cache(), AtomicBool::new(false));
    let shapes = [96, 97, 98];
    let statuses = thread::scope(|scope| {
        for (cache, shapes) in [(&calling, &shapes[..1]), (&compiling, &shapes)] {
            let rounds = shapes.iter().cycle().take_while(|_| !is_over.load(Relaxed));
            scope.spawn(move || rounds.for_each(|&rows| call(cache, rows)));
        }
        let statuses = [(); 8].map(|()| {
            in_child(|| {
                call(&calling, 96);
                shapes.into_iter().for_each(|rows| call(&compiling, rows));
            })
        });
        is_over.store(true, Relaxed);
        statuses
    });
    assert!(statuses.iter().all(ExitStatus::success), "{statuses:?}");
}
