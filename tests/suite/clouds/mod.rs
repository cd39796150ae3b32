//! S3, Google Cloud Storage and Azure through `object_store`'s own clients, on loopback.

mod azure;
mod behaviour;
mod cold;
mod front;
mod gcs;
mod moto;

use std::sync::Arc;

use azure::Azurite;
use bytes::Bytes;
use datafusion_permafrost::register_store;
use front::{Cloud, Front, Mishap, forward_to, is_conditional_write};
use hyper::Request;
use object_store::ObjectStore;

use crate::life::model::{Backend, run_sequences};
use crate::support::Lab;
use crate::support::s3::{SECRET, Server};

pub struct Bucket {
    url: &'static str,
    options: Vec<(&'static str, String)>,
    front: Front,
    cloud: Cloud,
    /// How a request's path starts.
    root: String,
    _server: Box<dyn std::any::Any>,
}

impl Bucket {
    fn s3() -> Self {
        let server = Server::start();
        Self::on_s3(forward_to(&server.endpoint, |_| ()), Box::new(server))
    }

    async fn moto() -> Option<Self> {
        let server = moto::Moto::start()?;
        let cloud = forward_to(&server.endpoint, moto::sign);
        assert_eq!(cloud(Request::put("/bucket").body(Bytes::new()).unwrap()).await.status(), 200);
        Some(Self::on_s3(cloud, Box::new(server)))
    }

    fn on_s3(cloud: Cloud, server: Box<dyn std::any::Any>) -> Self {
        let front = Front::start(cloud.clone());
        let options = vec![
            ("aws.endpoint", front.endpoint.clone()),
            ("aws.region", "us-east-1".into()),
            ("aws.allow_http", "true".into()),
            ("aws.access_key_id", "tester".into()),
            ("aws.secret_access_key", SECRET.into()),
        ];
        let root = "/bucket/".into();
        Self { url: "s3://bucket/", options, front, cloud, root, _server: server }
    }

    fn gcs() -> Self {
        let cloud = gcs::start();
        let front = Front::start(cloud.clone());
        let account = serde_json::json!({
            "gcs_base_url": front.endpoint, "disable_oauth": true,
            "client_email": "", "private_key": "", "private_key_id": "",
        });
        let options = vec![("gcp.service_account_key", account.to_string())];
        let root = "/bucket/".into();
        Self { url: "gs://bucket/", options, front, cloud, root, _server: Box::new(()) }
    }

    /// It has the containers `bucket` and `backup`.
    async fn azure() -> Option<Self> {
        let server = Azurite::start()?;
        let cloud = forward_to(&server.endpoint, azure::sign);
        for container in ["bucket", "backup"] {
            let path = format!("/{}/{container}?restype=container", azure::ACCOUNT);
            let request = Request::put(path).header("content-length", 0).body(Bytes::new());
            assert_eq!(cloud(request.unwrap()).await.status(), 201);
        }
        let front = Front::start(cloud.clone());
        let options = vec![
            ("azure.storage_endpoint", format!("{}/{}", front.endpoint, azure::ACCOUNT)),
            ("azure.storage_account_name", azure::ACCOUNT.into()),
            ("azure.storage_account_key", azure::KEY.into()),
            ("azure.allow_http", "true".into()),
        ];
        let root = format!("/{}/bucket/", azure::ACCOUNT);
        Some(Self { url: "az://bucket/", options, front, cloud, root, _server: Box::new(server) })
    }

    async fn all() -> Vec<Self> {
        [Self::s3(), Self::gcs()].into_iter().chain(Self::azure().await).collect()
    }

    fn register(&self, lab: &Lab, url: &str) -> datafusion_permafrost::Result<()> {
        let options = self.options.iter().map(|(name, value)| (*name, value.as_str()));
        register_store(&lab.ctx, url, options)
    }

    fn lab(&self) -> Lab {
        let lab = Lab::new();
        self.register(&lab, self.url).unwrap();
        lab
    }

    fn store(&self) -> Arc<dyn ObjectStore> {
        let stores = self.lab().ctx.runtime_env().object_store_registry.clone();
        stores.get_store(&self.url.parse().unwrap()).unwrap()
    }

    /// For a key that `object_store` cannot spell.
    async fn put_raw(&self, escaped_key: &str) {
        let request = Request::put(format!("{}{escaped_key}", self.root))
            .header("x-ms-blob-type", "BlockBlob")
            .header("content-length", 1);
        assert!((self.cloud)(request.body("x".into()).unwrap()).await.status().is_success());
    }

    async fn follow_a_list_of_rows(&self) {
        let is_s3 = self.url.starts_with("s3");
        let mut writes = 0;
        self.front.fail(move |request| {
            if request.headers().contains_key("x-amz-copy-source") {
                return Some(Mishap::Refusal(400, "InvalidRequest"));
            }
            writes += usize::from(is_conditional_write(request));
            match writes % 7 {
                _ if !is_conditional_write(request) => None,
                2 => Some(Mishap::LostAnswer),
                4 => Some(Mishap::Hangup(Box::new(|| ()))),
                6 if is_s3 => Some(Mishap::Refusal(409, "ConditionalRequestConflict")),
                _ => None,
            }
        });
        let backend = Backend { store: self.store(), url: self.url.into(), folder: String::new() };
        run_sequences(&backend, 5).await;
    }
}

#[tokio::test]
async fn folders_on_s3_follow_a_list_of_rows() {
    Bucket::s3().follow_a_list_of_rows().await;
}

#[tokio::test]
async fn folders_on_gcs_follow_a_list_of_rows() {
    Bucket::gcs().follow_a_list_of_rows().await;
}

#[tokio::test]
async fn folders_on_azure_follow_a_list_of_rows() {
    if let Some(bucket) = Bucket::azure().await {
        bucket.follow_a_list_of_rows().await;
    }
}
