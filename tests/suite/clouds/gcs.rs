//! As much of Google Cloud Storage's XML API as `object_store` speaks, with generations.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use bytes::Bytes;
use hyper::{Request, Response};

use super::front::{Cloud, answer, query_of, refusal};

#[derive(Default)]
struct Bucket {
    /// Each with its generation.
    objects: BTreeMap<String, (Bytes, u64)>,
    uploads: BTreeMap<String, BTreeMap<usize, Bytes>>,
    writes: u64,
}

pub fn start() -> Cloud {
    let bucket = Mutex::new(Bucket::default());
    Arc::new(move |request| Box::pin(std::future::ready(bucket.lock().unwrap().serve(&request))))
}

fn header<'a>(request: &'a Request<Bytes>, name: &str) -> Option<&'a str> {
    request.headers().get(name).map(|value| value.to_str().unwrap())
}

fn tagged(mut response: Response<Bytes>, generation: u64) -> Response<Bytes> {
    let headers = response.headers_mut();
    headers.insert("etag", format!("\"tag{generation}\"").parse().unwrap());
    headers.insert("x-goog-generation", generation.into());
    headers.insert("last-modified", "Mon, 01 Jan 2024 00:00:00 GMT".parse().unwrap());
    response
}

fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('\r', "&#13;")
}

impl Bucket {
    fn serve(&mut self, request: &Request<Bytes>) -> Response<Bytes> {
        let query = query_of(request);
        if query.contains_key("list-type") {
            return self.list(&query);
        }
        let key = request.uri().path().splitn(3, '/').nth(2).unwrap();
        let key = percent_encoding::percent_decode_str(key).decode_utf8().unwrap().into_owned();
        match (request.method().as_str(), query.get("uploadId")) {
            ("GET" | "HEAD", _) => self.get(&key, request),
            ("PUT", None) => {
                let present = self.objects.get(&key).map_or(0, |(_, generation)| *generation);
                match header(request, "x-goog-if-generation-match") {
                    Some(wanted) if wanted != present.to_string() => {
                        refusal(412, "PreconditionFailed")
                    }
                    _ => tagged(answer(200, ""), self.put(key, request.body().clone())),
                }
            }
            ("DELETE", None) => match self.objects.remove(&key) {
                Some(_) => answer(204, ""),
                None => refusal(404, "NoSuchKey"),
            },
            ("POST", None) => {
                self.writes += 1;
                self.uploads.insert(self.writes.to_string(), BTreeMap::new());
                answer(200, format!("<Result><UploadId>{}</UploadId></Result>", self.writes))
            }
            (_, Some(id)) if !self.uploads.contains_key(id) => refusal(404, "NoSuchUpload"),
            ("PUT", Some(id)) => {
                let number = query["partNumber"].parse().unwrap();
                self.uploads.get_mut(id).unwrap().insert(number, request.body().clone());
                tagged(answer(200, ""), 0)
            }
            ("POST", Some(id)) => {
                let parts = Vec::from_iter(self.uploads.remove(id).unwrap().into_values());
                let generation = self.put(key, parts.concat().into());
                let body = format!("<Result><ETag>\"tag{generation}\"</ETag></Result>");
                tagged(answer(200, body), generation)
            }
            (_, id) => {
                self.uploads.remove(id.unwrap());
                answer(204, "")
            }
        }
    }

    fn put(&mut self, key: String, bytes: Bytes) -> u64 {
        self.writes += 1;
        self.objects.insert(key, (bytes, self.writes));
        self.writes
    }

    fn get(&self, key: &str, request: &Request<Bytes>) -> Response<Bytes> {
        let Some((bytes, generation)) = self.objects.get(key) else {
            return refusal(404, "NoSuchKey");
        };
        if header(request, "if-match").is_some_and(|tag| tag != format!("\"tag{generation}\"")) {
            return refusal(412, "PreconditionFailed");
        }
        let mut response = answer(200, bytes.clone());
        if let Some(range) = header(request, "range") {
            let (first, last) = range["bytes=".len()..].split_once('-').unwrap();
            let first: usize = first.parse().unwrap();
            let last = last.parse().unwrap_or(usize::MAX).min(bytes.len() - 1);
            response = answer(206, bytes.slice(first..=last));
            let range = format!("bytes {first}-{last}/{}", bytes.len());
            response.headers_mut().insert("content-range", range.parse().unwrap());
        }
        let length = response.body().len();
        response.headers_mut().insert("content-length", length.into());
        tagged(response, *generation)
    }

    fn list(&self, query: &BTreeMap<String, String>) -> Response<Bytes> {
        let prefix = query.get("prefix").map_or("", String::as_str);
        let mut entries = BTreeMap::new();
        for (key, (bytes, generation)) in &self.objects {
            let Some(rest) = key.strip_prefix(prefix) else { continue };
            match rest.find('/').filter(|_| query.contains_key("delimiter")) {
                Some(slash) => {
                    let folder = &key[..=prefix.len() + slash];
                    let entry = format!("<Prefix>{}</Prefix>", escaped(folder));
                    entries.insert(folder, format!("<CommonPrefixes>{entry}</CommonPrefixes>"))
                }
                None => entries.insert(
                    key,
                    format!(
                        "<Contents><Key>{}</Key><Size>{}</Size><ETag>\"tag{generation}\"</ETag>\
                         <LastModified>2024-01-01T00:00:00.000Z</LastModified></Contents>",
                        escaped(key),
                        bytes.len()
                    ),
                ),
            };
        }
        let after = query.get("continuation-token").map_or(String::new(), String::clone);
        entries.retain(|name, _| hex::encode(name) > after);
        let mut page = Vec::from_iter(entries.iter().take(query["max-keys"].parse().unwrap()));
        let next = page.last().filter(|_| page.len() < entries.len()).map(|(name, _)| {
            format!("<NextContinuationToken>{}</NextContinuationToken>", hex::encode(name))
        });
        page.sort_by_key(|(_, entry)| entry.starts_with("<CommonPrefixes>"));
        let page = String::from_iter(page.into_iter().map(|(_, entry)| entry.as_str()));
        answer(
            200,
            format!("<ListBucketResult>{page}{}</ListBucketResult>", next.unwrap_or_default()),
        )
    }
}
