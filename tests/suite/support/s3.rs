//! A real S3 server on loopback, which also serves plain HTTP, counts requests and fails on demand.

use std::convert::Infallible;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use http_body_util::combinators::UnsyncBoxBody;
use http_body_util::{BodyExt, Full, StreamBody};
use hyper::body::{Frame, Incoming};
use hyper::{Method, Request, Response};
use s3s::service::{S3Service, S3ServiceBuilder};
use tempfile::TempDir;

use super::{Lab, Run};

pub const SECRET: &str = "a-secret-for-tests";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Fault {
    Status500,
    ShortBody,
    DropConnection,
    Denied,
    Glacier,
    IgnoreRange,
    /// No answer, ever.
    Stall,
    /// The body comes without its length.
    Chunked,
    /// The answer names the bucket's region as `sa-east-1`.
    NameRegion,
}

type Rule = Box<dyn FnMut(&Request<Incoming>) -> Option<Fault> + Send>;
type Reply = Response<UnsyncBoxBody<Bytes, std::io::Error>>;

#[derive(Default)]
struct State {
    steps: Arc<tokio::sync::RwLock<()>>,
    rule: Option<Rule>,
    /// The method, the query string and the bytes sent back.
    requests: Vec<(Method, String, usize)>,
}

pub struct Server {
    pub endpoint: String,
    root: TempDir,
    state: Arc<Mutex<State>>,
    runtime: Option<tokio::runtime::Runtime>,
}

impl Server {
    /// The binary, with this server as its S3.
    pub fn run(&self, lab: &Lab, arguments: &[&str]) -> Run {
        self.configure(&mut lab.command(arguments)).output().unwrap().into()
    }

    pub fn sql(&self, lab: &Lab, sql: &str) -> Run {
        self.run(lab, &["--format", "csv", "-c", sql])
    }

    /// Serves the bucket `bucket`. Unsigned requests may read it, as they would a web server.
    pub fn start() -> Self {
        let root = tempfile::tempdir().unwrap();
        std::fs::create_dir(root.path().join("bucket")).unwrap();
        let service = |signed: bool| {
            let mut builder = S3ServiceBuilder::new(s3s_fs::FileSystem::new(root.path()).unwrap());
            if signed {
                builder.set_auth(s3s::auth::SimpleAuth::from_single("tester", SECRET));
            }
            builder.build()
        };
        let (services, state) =
            ([service(false), service(true)], Arc::new(Mutex::new(State::default())));
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let shared = state.clone();
        runtime.spawn(async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            while let Ok((socket, _)) = listener.accept().await {
                let (services, state) = (services.clone(), shared.clone());
                let handle = hyper::service::service_fn(move |request: Request<Incoming>| {
                    let is_signed = request.headers().contains_key("authorization");
                    serve(services[usize::from(is_signed)].clone(), state.clone(), request)
                });
                tokio::spawn(
                    hyper::server::conn::http1::Builder::new()
                        .serve_connection(hyper_util::rt::TokioIo::new(socket), handle),
                );
            }
        });
        Self { endpoint, root, state, runtime: Some(runtime) }
    }

    pub fn configure<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let variables = [
            ("AWS_REGION", "us-east-1"),
            ("AWS_ALLOW_HTTP", "true"),
            ("AWS_ACCESS_KEY_ID", "tester"),
            ("AWS_SECRET_ACCESS_KEY", SECRET),
        ];
        command.env("AWS_ENDPOINT", &self.endpoint).envs(variables)
    }

    pub fn bucket(&self) -> PathBuf {
        self.root.path().join("bucket")
    }

    pub fn fail(&self, rule: impl FnMut(&Request<Incoming>) -> Option<Fault> + Send + 'static) {
        self.state.lock().unwrap().rule = Some(Box::new(rule));
    }

    pub fn take_requests(&self) -> Vec<(Method, String, usize)> {
        std::mem::take(&mut self.state.lock().unwrap().requests)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

fn whole(bytes: Bytes) -> UnsyncBoxBody<Bytes, std::io::Error> {
    Full::new(bytes).map_err(|never: Infallible| match never {}).boxed_unsync()
}

async fn serve(
    service: S3Service,
    state: Arc<Mutex<State>>,
    mut request: Request<Incoming>,
) -> Result<Reply, std::io::Error> {
    let fault = state.lock().unwrap().rule.as_mut().and_then(|rule| rule(&request));
    let (method, query) =
        (request.method().clone(), request.uri().query().unwrap_or_default().to_owned());
    let refusal = match fault {
        Some(Fault::Status500) => Some((500, "InternalError")),
        Some(Fault::Stall) => std::future::pending().await,
        Some(Fault::Denied) => Some((403, "AccessDenied")),
        Some(Fault::Glacier) => Some((403, "InvalidObjectState")),
        Some(Fault::DropConnection) => return Err(std::io::ErrorKind::ConnectionAborted.into()),
        Some(Fault::IgnoreRange) => request.headers_mut().remove("range").and(None),
        _ => None,
    };
    if let Some((status, code)) = refusal {
        request.into_body().collect().await.map_err(std::io::Error::other)?;
        return Ok(Response::builder()
            .status(status)
            .body(whole(format!("<Error><Code>{code}</Code></Error>").into()))
            .unwrap());
    }
    // S3 copies, or checks a condition and writes, in one step. s3s-fs takes several.
    let is_one_step = method != Method::GET
        && ["if-none-match", "if-match", "x-amz-copy-source"]
            .iter()
            .any(|name| request.headers().contains_key(*name));
    let steps = state.lock().unwrap().steps.clone();
    let turn = if is_one_step {
        (Some(steps.write().await), None)
    } else {
        (None, Some(steps.read().await))
    };
    let (mut head, body) = service.call(request.map(s3s::Body::from)).await.unwrap().into_parts();
    let bytes = body.collect().await.map_err(std::io::Error::other)?.to_bytes();
    drop(turn);
    state.lock().unwrap().requests.push((method, query, bytes.len()));
    if fault == Some(Fault::NameRegion) {
        head.headers.insert("x-amz-bucket-region", "sa-east-1".parse().unwrap());
    }
    if fault == Some(Fault::Chunked) {
        head.headers.remove("content-length");
        let stream = futures::stream::iter([Ok(Frame::data(bytes))]);
        return Ok(Response::from_parts(head, StreamBody::new(stream).boxed_unsync()));
    }
    if fault == Some(Fault::ShortBody) {
        head.headers.entry("content-length").or_insert(bytes.len().into());
        let half = futures::stream::iter([Ok(Frame::data(bytes.slice(..bytes.len() / 2)))]);
        return Ok(Response::from_parts(head, StreamBody::new(half).boxed_unsync()));
    }
    Ok(Response::from_parts(head, whole(bytes)))
}
