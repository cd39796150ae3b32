//! A server on loopback in front of a cloud, which loses answers, conflicts and lists in short pages.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use futures::future::BoxFuture;
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper::{Method, Request, Response};
use object_store::ClientOptions;
use object_store::client::{HttpClient, HttpConnector, HttpRequest, ReqwestConnector};

const PAGE: &str = "7";

pub enum Mishap {
    /// The request has its effect, and the answer is a 500.
    LostAnswer,
    /// The request has its effect, then this happens, and the connection closes.
    Hangup(Box<dyn FnOnce() + Send>),
    /// Nothing is written, and the answer has this status and code.
    Refusal(u16, &'static str),
}

pub type Cloud = Arc<dyn Fn(Request<Bytes>) -> BoxFuture<'static, Response<Bytes>> + Send + Sync>;
type Rule = Box<dyn FnMut(&Request<Bytes>) -> Option<Mishap> + Send>;

pub struct Front {
    pub endpoint: String,
    rule: Arc<Mutex<Rule>>,
    runtime: Option<tokio::runtime::Runtime>,
}

impl Front {
    pub fn start(cloud: Cloud) -> Self {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        let endpoint = format!("http://{}", listener.local_addr().unwrap());
        let rule: Arc<Mutex<Rule>> = Arc::new(Mutex::new(Box::new(|_| None)));
        let mut runtime = tokio::runtime::Builder::new_multi_thread();
        let runtime = runtime.worker_threads(1).enable_all().build().unwrap();
        let shared = rule.clone();
        runtime.spawn(async move {
            let listener = tokio::net::TcpListener::from_std(listener).unwrap();
            while let Ok((socket, _)) = listener.accept().await {
                socket.set_nodelay(true).unwrap();
                let (cloud, rule) = (cloud.clone(), shared.clone());
                let handle = hyper::service::service_fn(move |request| {
                    serve(cloud.clone(), rule.clone(), request)
                });
                let socket = hyper_util::rt::TokioIo::new(socket);
                tokio::spawn(
                    hyper::server::conn::http1::Builder::new().serve_connection(socket, handle),
                );
            }
        });
        Self { endpoint, rule, runtime: Some(runtime) }
    }

    pub fn fail(&self, rule: impl FnMut(&Request<Bytes>) -> Option<Mishap> + Send + 'static) {
        *self.rule.lock().unwrap() = Box::new(rule);
    }

    /// For the next request that writes on a condition.
    pub fn fail_once(&self, mishap: Mishap) {
        let mut mishap = Some(mishap);
        self.fail(move |request| mishap.take_if(|_| is_conditional_write(request)));
    }
}

impl Drop for Front {
    fn drop(&mut self) {
        self.runtime.take().unwrap().shutdown_background();
    }
}

pub fn is_conditional_write(request: &Request<Bytes>) -> bool {
    let conditions = ["if-match", "if-none-match", "x-goog-if-generation-match"];
    [Method::PUT, Method::POST].contains(request.method())
        && conditions.iter().any(|name| request.headers().contains_key(*name))
        && !request.uri().path().ends_with(".founding")
}

pub fn query_of(request: &Request<Bytes>) -> BTreeMap<String, String> {
    let query = request.uri().query().unwrap_or_default();
    url::form_urlencoded::parse(query.as_bytes()).into_owned().collect()
}

pub fn answer(status: u16, body: impl Into<Bytes>) -> Response<Bytes> {
    Response::builder().status(status).body(body.into()).unwrap()
}

pub fn refusal(status: u16, code: &str) -> Response<Bytes> {
    answer(status, format!("<Error><Code>{code}</Code></Error>"))
}

/// The server at `endpoint`. A request that was changed on its way needs `sign` to sign it anew.
pub fn forward_to(endpoint: &str, sign: fn(&mut HttpRequest)) -> Cloud {
    let options = ClientOptions::new().with_allow_http(true);
    let client: HttpClient = ReqwestConnector::default().connect(&options).unwrap();
    let endpoint = endpoint.to_owned();
    Arc::new(move |mut request| {
        *request.uri_mut() = format!("{endpoint}{}", request.uri()).parse().unwrap();
        request.headers_mut().remove("authorization");
        request.headers_mut().remove("host");
        let mut request = request.map(Into::into);
        sign(&mut request);
        let client = client.clone();
        Box::pin(async move {
            let (mut head, body) = client.execute(request).await.unwrap().into_parts();
            head.headers.remove("transfer-encoding");
            Response::from_parts(head, body.bytes().await.unwrap())
        })
    })
}

fn shorten_pages(request: &mut Request<Bytes>) {
    let query = query_of(request);
    let limit = match query.get("comp") {
        Some(operation) if operation == "list" => "maxresults",
        _ if query.contains_key("list-type") => "max-keys",
        _ => return,
    };
    *request.uri_mut() = format!("{}&{limit}={PAGE}", request.uri()).parse().unwrap();
}

async fn serve(
    cloud: Cloud,
    rule: Arc<Mutex<Rule>>,
    request: Request<Incoming>,
) -> std::io::Result<Response<Full<Bytes>>> {
    let (head, body) = request.into_parts();
    let body = body.collect().await.map_err(std::io::Error::other)?.to_bytes();
    let mut request = Request::from_parts(head, body);
    shorten_pages(&mut request);

    let mishap = rule.lock().unwrap()(&request);
    let response = match mishap {
        None => cloud(request).await,
        Some(Mishap::Refusal(status, code)) => refusal(status, code),
        Some(Mishap::LostAnswer) => {
            cloud(request).await;
            refusal(500, "InternalError")
        }
        Some(Mishap::Hangup(meanwhile)) => {
            cloud(request).await;
            meanwhile();
            return Err(std::io::ErrorKind::ConnectionAborted.into());
        }
    };
    Ok(response.map(Full::new))
}
