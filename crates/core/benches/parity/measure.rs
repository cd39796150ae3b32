//! Wall time, CPU time and peak memory.

use std::time::Instant;

use crate::Result;

/// The unit of the times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

/// In seconds.
#[derive(Clone, Copy, Default)]
pub struct Times {
    pub wall: f64,
    pub cpu: f64,
}

impl Times {
    pub const NEVER: Self = Self { wall: f64::INFINITY, cpu: f64::INFINITY };

    pub fn of(work: impl FnOnce() -> Result<()>) -> Result<Self> {
        let (started, cpu_before) = (Instant::now(), cpu_seconds()?);
        work()?;
        Ok(Self { wall: started.elapsed().as_secs_f64(), cpu: cpu_seconds()? - cpu_before })
    }

    /// Other work on the machine only ever adds time, so the least of several runs counts.
    pub fn least(self, other: Self) -> Self {
        Self { wall: self.wall.min(other.wall), cpu: self.cpu.min(other.cpu) }
    }

    pub fn plus(self, other: Self) -> Self {
        Self { wall: self.wall + other.wall, cpu: self.cpu + other.cpu }
    }

    pub fn print_against(self, other: Self, what: &str) {
        println!(
            "{what}: wall {:.2} s against {:.2} s ({:.3}); CPU {:.2} s against {:.2} s ({:.3})",
            self.wall,
            other.wall,
            self.wall / other.wall,
            self.cpu,
            other.cpu,
            self.cpu / other.cpu
        );
    }
}

/// User and system time, of this process and of the children that it has waited for.
fn cpu_seconds() -> Result<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat")?;
    let (_, after_name) = stat.rsplit_once(") ").ok_or("/proc/self/stat has changed")?;
    let mut ticks = 0.0;
    for field in after_name.split(' ').skip(11).take(4) {
        ticks += field.parse::<f64>()?;
    }
    Ok(ticks / TICKS_PER_SECOND)
}

pub fn peak_megabytes() -> Result<f64> {
    let status = std::fs::read_to_string("/proc/self/status")?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).ok_or("no VmHWM")?;
    Ok(line.trim().trim_end_matches(" kB").parse::<f64>()? * 1024.0 / 1e6)
}
