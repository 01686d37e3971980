//! Under a limit the command works, or says which limit it met.

use std::fs;
use std::process::Command;

use runtime::cgroup_limit;

use super::with_product;
use crate::command::AS_COMMAND;
use crate::compiled::trials_of;
use crate::folder::Folder;

trials_of!(
    address_space_runs_out_cleanly,
    a_large_result_names_the_limit,
    a_file_size_limit_leaves_no_file,
    the_least_limit_of_nested_groups_counts,
);

fn limited(folder: &Folder, limit: &str, line: &str) -> (Option<i32>, String) {
    let mut shell = Command::new("sh");
    shell.args(["-c", &format!("ulimit {limit} && exec \"$0\" {line}")]);
    shell.arg(std::env::current_exe().unwrap()).env(AS_COMMAND, "1");
    let output = shell.current_dir(folder.path()).output().unwrap();
    (output.status.code(), String::from_utf8_lossy(&output.stderr).into())
}

const RUN: &str = "run model.mlir --weights w.npz -i x.npy --threads 64";

fn address_space_runs_out_cleanly() {
    let folder = with_product(512);
    // The program itself must fit.
    let least = fs::metadata(std::env::current_exe().unwrap()).unwrap().len() >> 20;
    for (flag, more) in ["-v", "-d"].into_iter().flat_map(|x| (1..14).map(move |n| (x, 20 * n))) {
        let (code, message) = limited(&folder, &format!("{flag} {}", (least + more) << 10), RUN);
        let is_clear = code == Some(1) && message.contains("ulimit");
        assert!(code == Some(0) || is_clear, "{flag} {more}: {code:?} {message}");
    }
    assert_eq!(limited(&folder, "-v 1000000", RUN), (Some(0), String::new()));
}

fn a_large_result_names_the_limit() {
    let text = "func.func @main() -> tensor<500000000xf32> {
      %y = stablehlo.iota dim = 0 : tensor<500000000xf32>
      return %y : tensor<500000000xf32>
    }";
    let (code, message) = limited(&Folder::holding("m.mlir", text), "-v 1048576", "run m.mlir");
    assert_eq!(code, Some(1));
    assert!(message.contains("exceeds the `ulimit -v` of 1.0 GiB"), "{message}");
}

fn a_file_size_limit_leaves_no_file() {
    let folder = with_product(512);
    let (code, message) = limited(&folder, "-f 1", &format!("{RUN} -o y.npy"));
    assert!(code == Some(1) && message.contains("y.npy: cannot write"), "{code:?} {message}");
    assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
}

fn the_least_limit_of_nested_groups_counts() {
    let folder = Folder::empty();
    for (file, limit) in [
        ("v2/jobs/memory.max", "300\n"),
        ("v2/jobs/ours/memory.max", "max\n"),
        ("v2/jobs/theirs/memory.max", "100\n"),
        ("v 1/memory.limit_in_bytes", "900\n"),
        ("v 1/ours/memory.limit_in_bytes", "500\n"),
    ] {
        fs::create_dir_all(folder.join(file).parent().unwrap()).unwrap();
        fs::write(folder.join(file), limit).unwrap();
    }
    let root = folder.path().display();
    let mounts = format!(
        "1 0 0:1 / {root}/v2 rw shared:4 - cgroup2 cgroup2 rw\n\
         2 0 0:2 /container {root}/v\\0401 rw - cgroup cgroup rw,cpu,memory\n"
    );
    assert_eq!(cgroup_limit("0::/jobs/ours\n", &mounts), Some(300));
    assert_eq!(cgroup_limit("3:pids:/\n4:cpu,memory:/container/ours\n", &mounts), Some(500));
    assert_eq!(cgroup_limit("4:cpu,memory:/container\n0::/\n", &mounts), Some(900));
    assert_eq!(cgroup_limit("0::/\n", &mounts), None);
}
