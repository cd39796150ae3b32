//! Azurite, Microsoft's emulator of Azure Storage, if it is installed.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, Command, Stdio};

use object_store::azure::{AzureAccessKey, AzureAuthorizer, AzureCredential};
use object_store::client::HttpRequest;

pub const ACCOUNT: &str = "tester";
pub const KEY: &str = "YS1rZXktZm9yLXRlc3Rz";

pub struct Azurite {
    pub endpoint: String,
    process: Child,
    _folder: tempfile::TempDir,
}

impl Azurite {
    pub fn start() -> Option<Self> {
        let folder = tempfile::tempdir().unwrap();
        let process = Command::new("azurite-blob")
            .args(["--blobHost", "127.0.0.1", "--blobPort", "0", "--silent"])
            .args(["--inMemoryPersistence", "--disableTelemetry", "--skipApiVersionCheck"])
            .env("AZURITE_ACCOUNTS", format!("{ACCOUNT}:{KEY}"))
            .current_dir(folder.path())
            .stdout(Stdio::piped())
            .spawn();
        let Ok(mut process) = process else {
            assert!(std::env::var_os("PERMAFROST_TEST_EVERY_STORE").is_none(), "no azurite-blob");
            // The harness hides what `eprintln!` writes in a test that passes.
            let test = std::thread::current().name().unwrap_or_default().to_owned();
            let note = format!("{test}: skipped Azure, for want of azurite-blob\n");
            std::io::stderr().write_all(note.as_bytes()).unwrap();
            return None;
        };
        let mut lines = BufReader::new(process.stdout.as_mut().unwrap()).lines();
        let address =
            lines.find_map(|line| Some(line.ok()?.split_once("listens on ")?.1.to_owned()));
        Some(Self { endpoint: address.unwrap(), process, _folder: folder })
    }
}

impl Drop for Azurite {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

pub fn sign(request: &mut HttpRequest) {
    let key = AzureCredential::AccessKey(AzureAccessKey::try_new(KEY).unwrap());
    AzureAuthorizer::new(&key, ACCOUNT).authorize(request);
}
