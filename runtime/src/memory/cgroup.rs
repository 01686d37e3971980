//! The memory limit of a process's control group, under versions 1 and 2.

use std::path::Path;

/// The least limit of the process's groups and of those above them, given the text of its
/// `/proc/self/cgroup` and `/proc/self/mountinfo`.
pub fn cgroup_limit(groups: &str, mounts: &str) -> Option<usize> {
    mounts.lines().filter_map(|mount| limit_under(mount, groups)).min()
}

fn limit_under(mount: &str, groups: &str) -> Option<usize> {
    let (place, filesystem) = mount.split_once(" - ")?;
    let (controller, file) = match filesystem.split(' ').collect::<Vec<_>>()[..] {
        ["cgroup2", ..] => ("", "memory.max"),
        ["cgroup", _, options] if lists(options, "memory") => ("memory", "memory.limit_in_bytes"),
        _ => return None,
    };
    let group = groups.lines().find_map(|line| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        lists(controllers, controller).then_some(group)
    })?;
    let mut fields = place.split(' ').skip(3).map(unescaped);
    let (root, mount_point) = (fields.next()?, fields.next()?);
    // A container's mount starts at its own group.
    let below = Path::new(group).strip_prefix(root).ok()?;
    let limit = |group| {
        let text = std::fs::read_to_string(Path::new(&mount_point).join(group).join(file)).ok()?;
        text.trim().parse().ok()
    };
    below.ancestors().filter_map(limit).min()
}

fn lists(list: &str, word: &str) -> bool {
    list.split(',').any(|own| own == word)
}

fn unescaped(field: &str) -> String {
    field.replace("\\040", " ").replace("\\134", "\\")
}
