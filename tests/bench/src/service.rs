//! Starts a service under test in a fresh folder, and stops it.

use std::net::{SocketAddr, TcpListener};
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

use crate::wire::{Connection, KEY};

pub struct Service {
    pub address: SocketAddr,
    process: Process,
    folder: TempDir,
}

struct Process(Child);

/// Beside the binaries rather than in the system's temporary folder, which may be memory and so sync nothing.
pub fn folder_on_disk() -> Result<TempDir> {
    Ok(tempfile::tempdir_in(std::env::current_exe()?.parent().context("the binary has no folder")?)?)
}

pub fn tocsin_command() -> Result<Command> {
    Ok(Command::new(std::env::current_exe()?.with_file_name("tocsin")))
}

impl Service {
    /// With default settings, and so with every message synced to disk.
    pub async fn tocsin() -> Result<Self> {
        Self::tocsin_in(folder_on_disk()?).await
    }

    pub async fn tocsin_in(folder: TempDir) -> Result<Self> {
        let (mut command, address) = (tocsin_command()?, free_address()?);
        command.args([
            "serve",
            "--allow-nets",
            "127.0.0.1",
            "--admin-key",
            KEY,
            "--listen",
            &address.to_string(),
        ]);
        Self::start(command, folder, address, "/health").await
    }

    /// One webhook for each alert, at once.
    pub async fn alertmanager(webhook: &str) -> Result<Self> {
        let (folder, address) = (folder_on_disk()?, free_address()?);
        let route = "route: {receiver: hook, group_by: ['...'], group_wait: 0s}";
        let receivers = format!("receivers: [{{name: hook, webhook_configs: [{{url: '{webhook}'}}]}}]");
        std::fs::write(folder.path().join("config.yml"), format!("{route}\n{receivers}\n"))?;
        let mut command = Command::new("prometheus-alertmanager");
        command.args(["--config.file=config.yml", "--storage.path=data", "--cluster.listen-address="]);
        command.arg(format!("--web.listen-address={address}"));
        Self::start(command, folder, address, "/api/v2/status").await
    }

    /// With its cache on disk and synced as Tocsin's store is, and no limit on this client's rate.
    pub async fn ntfy() -> Result<Self> {
        let (folder, address) = (folder_on_disk()?, free_address()?);
        let mut command = Command::new("ntfy");
        command.args(["serve", "--cache-file=cache.db", "--visitor-request-limit-exempt-hosts=127.0.0.1"]);
        command.arg("--cache-startup-queries=pragma journal_mode = WAL; pragma synchronous = full;");
        command.arg(format!("--listen-http={address}"));
        Self::start(command, folder, address, "/v1/health").await
    }

    /// With JetStream's own defaults, under which it syncs no message before it answers.
    pub async fn nats() -> Result<Self> {
        let (folder, address, monitor) = (folder_on_disk()?, free_address()?, free_address()?);
        let mut command = Command::new("nats-server");
        command.args([
            "-js",
            "-sd",
            ".",
            "-a",
            "127.0.0.1",
            "-p",
            &address.port().to_string(),
            "-m",
            &monitor.port().to_string(),
        ]);
        Ok(Self { address, ..Self::start(command, folder, monitor, "/healthz").await? })
    }

    /// Leaves what it has stored.
    pub fn stop(self) -> TempDir {
        self.folder
    }

    pub fn peak_megabytes(&self) -> Result<f64> {
        let status = std::fs::read_to_string(format!("/proc/{}/status", self.process.0.id()))?;
        let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no peak memory")?;
        Ok(peak.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    }

    async fn start(mut command: Command, folder: TempDir, address: SocketAddr, health: &str) -> Result<Self> {
        let process = command.current_dir(&folder).stdout(Stdio::null()).stderr(Stdio::null()).spawn();
        let process = process.with_context(|| format!("cannot start {}", command.get_program().display()))?;
        let service = Self { address, process: Process(process), folder };
        for _ in 0..5000 {
            if async { Connection::open(address).await?.call("GET", health, String::new()).await }
                .await
                .is_ok()
            {
                return Ok(service);
            }
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        bail!("{} did not become ready", command.get_program().display())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = (self.0.kill(), self.0.wait());
    }
}

fn free_address() -> Result<SocketAddr> {
    Ok(TcpListener::bind("127.0.0.1:0")?.local_addr()?)
}
