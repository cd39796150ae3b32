//! moto, an emulator of S3 that has storage classes and restores, if it is installed.

use std::io::Write;
use std::net::{TcpListener, TcpStream};
use std::process::{Child, Command, Stdio};

use crate::support::wait_until;

pub struct Moto {
    pub endpoint: String,
    process: Child,
}

impl Moto {
    pub fn start() -> Option<Self> {
        let address = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap();
        let process = Command::new("moto_server")
            .args(["--host", "127.0.0.1", "--port", &address.port().to_string()])
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn();
        let Ok(process) = process else {
            assert!(std::env::var_os("PERMAFROST_TEST_EVERY_STORE").is_none(), "no moto_server");
            _ = writeln!(
                std::io::stderr(),
                "S3's cold storage is skipped, for want of moto_server"
            );
            return None;
        };
        let server = Self { endpoint: format!("http://{address}"), process };
        wait_until("moto listens", || TcpStream::connect(address).is_ok());
        Some(server)
    }
}

impl Drop for Moto {
    fn drop(&mut self) {
        self.process.kill().unwrap();
        self.process.wait().unwrap();
    }
}

/// It checks no signature, but lets nobody read without one.
pub fn sign(request: &mut object_store::client::HttpRequest) {
    let key = object_store::aws::AwsCredential {
        key_id: "tester".into(),
        secret_key: "none".into(),
        token: None,
    };
    object_store::aws::AwsAuthorizer::new(&key, "s3", "us-east-1").authorize(request, None);
}
