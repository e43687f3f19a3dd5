//! What a process has cost.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nix::time::ClockId;
use nix::unistd::{SysconfVar, sysconf};
use wait4::Wait4;

#[derive(Clone, Copy)]
pub struct Usage {
    /// User and system time, of all threads.
    pub cpu: Duration,
    pub peak_bytes: u64,
}

impl Usage {
    /// Runs a command to its end. What it prints goes wherever it was told to.
    pub fn of_command(command: &mut Command) -> Result<Self> {
        let ended = command.stderr(Stdio::null()).spawn()?.wait4()?;
        ensure!(ended.status.success(), "{command:?} failed");
        Ok(Self { cpu: ended.rusage.utime + ended.rusage.stime, peak_bytes: ended.rusage.maxrss })
    }

    /// Of a running process, so far.
    pub fn of_process(pid: u32) -> Result<Self> {
        let stat = fs::read_to_string(format!("/proc/{pid}/stat"))?;
        let after_name = stat.rsplit_once(") ").context("no name in stat")?.1;
        let ticks: Result<f64, _> = after_name.split(' ').skip(11).take(2).map(str::parse::<f64>).sum();
        let ticks_per_second = sysconf(SysconfVar::CLK_TCK)?.context("no clock tick")? as f64;
        let status = fs::read_to_string(format!("/proc/{pid}/status"))?;
        let peak =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB")).context("no VmHWM")?;
        Ok(Self {
            cpu: Duration::from_secs_f64(ticks? / ticks_per_second),
            peak_bytes: 1024 * peak.trim().parse::<u64>()?,
        })
    }

    /// Runs `work`, and returns the CPU time that this process took meanwhile.
    pub fn cpu_of(work: impl FnOnce() -> Result<()>) -> Result<Duration> {
        let now = || ClockId::CLOCK_PROCESS_CPUTIME_ID.now().map(Duration::from);
        let started = now()?;
        work()?;
        Ok(now()? - started)
    }

    pub fn print(self, name: &str, events: u64) {
        let rate = events as f64 / self.cpu.as_secs_f64() / 1e6;
        let megabytes = self.peak_bytes / 1_000_000;
        println!("{name}: {rate:.2} M events per CPU-second, peak memory {megabytes} MB");
    }
}
