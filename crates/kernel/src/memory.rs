//! How much memory the process may use.

use std::path::Path;
use std::sync::OnceLock;

/// A quarter of the memory of the machine, the container or the job, and 4 GB at most.
pub fn default_cache_bytes() -> usize {
    static BYTES: OnceLock<u64> = OnceLock::new();
    let bytes = BYTES.get_or_init(|| {
        let mut system = sysinfo::System::new();
        system.refresh_memory();
        let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
        let job = group_limit(&groups, Path::new("/sys/fs/cgroup")).unwrap_or(u64::MAX);
        (system.total_memory().min(job) / 4).min(4_000_000_000)
    });
    *bytes as usize
}

/// The least memory limit of the control groups that `groups` lists, and of those above them.
///
/// Slurm and systemd put a job's limit on a group some levels above the one that holds a process.
fn group_limit(groups: &str, mount: &Path) -> Option<u64> {
    let limit = |line: &str| {
        let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
        let (root, file) = match controllers {
            "" => (mount.to_path_buf(), "memory.max"),
            _ if controllers.split(',').any(|name| name == "memory") => {
                (mount.join("memory"), "memory.limit_in_bytes")
            }
            _ => return None,
        };
        // A group with no limit has the word "max", or no such file.
        let read = |group: &Path| {
            std::fs::read_to_string(root.join(group).join(file)).ok()?.trim().parse::<u64>().ok()
        };
        Path::new(group.trim_start_matches('/')).ancestors().filter_map(read).min()
    };
    groups.lines().filter_map(limit).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn limit(groups: &str, files: &[(&str, &str)]) -> Option<u64> {
        let mount = tempfile::tempdir().unwrap();
        for (name, text) in files {
            let path = mount.path().join(name);
            std::fs::create_dir_all(path.parent().unwrap()).unwrap();
            std::fs::write(path, text).unwrap();
        }
        group_limit(groups, mount.path())
    }

    #[test]
    fn a_limit_above_the_own_group_counts() {
        let files = [
            ("slurm/job_7/step_0/task_0/memory.max", "max\n"),
            ("slurm/job_7/memory.max", "2000\n"),
            ("slurm/job_8/memory.max", "10\n"),
            ("slurm/memory.max", "9000\n"),
        ];
        assert_eq!(limit("0::/slurm/job_7/step_0/task_0\n", &files), Some(2000));
        assert_eq!(limit("0::/other\n", &files), None);
    }

    #[test]
    fn version_one_groups_count() {
        let files = [
            ("memory/slurm/job_7/memory.limit_in_bytes", "3000\n"),
            ("memory/memory.limit_in_bytes", "9223372036854771712\n"),
        ];
        assert_eq!(limit("5:cpu,cpuacct:/\n4:memory:/slurm/job_7/step_0\n", &files), Some(3000));
    }

    #[test]
    fn a_container_sees_its_own_group_as_the_root() {
        assert_eq!(limit("0::/docker/f00\n", &[("memory.max", "500\n")]), Some(500));
    }
}
