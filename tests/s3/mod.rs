//! The archive in a bucket.

#![allow(dead_code, reason = "each helper serves only some of the tests")]

mod contract;
mod cost;
mod faults;
mod idle;
mod init;
mod processes;
pub mod proxy;
mod replica;
mod requests;
mod restore;
mod versions;

use aws_config::{Region, SdkConfig};
use aws_sdk_s3::{Client, config::Credentials, types::CreateBucketConfiguration};
use tickmark_archive::{
    Clock, aws,
    store::{Created, Object, Reader, S3, S3Settings, Store},
};
use tickmark_evidence::Time;

use crate::{
    services::{ACCESS_KEY, REGION, SECRET_KEY, aws_env, minio, unique},
    support::Home,
};

/// Waits for a request: `call(client.get_object().bucket(…).key(…).send())`.
pub fn call<T: Send + 'static>(request: impl Future<Output = T> + Send + 'static) -> T {
    tickmark_archive::runtime::wait(request).unwrap()
}

pub fn sdk(endpoint: &str) -> SdkConfig {
    let credentials = Credentials::new(ACCESS_KEY, SECRET_KEY, None, None, "test");
    call(aws::loader().endpoint_url(endpoint).region(Region::new(REGION)).credentials_provider(credentials).load())
}

pub fn client(endpoint: &str) -> Client {
    Client::from_conf(aws_sdk_s3::config::Builder::from(&sdk(endpoint)).force_path_style(true).build())
}

/// The name of a fresh bucket with Object Lock.
pub fn bucket(endpoint: &str) -> String {
    let name = unique("evidence-");
    let place = CreateBucketConfiguration::builder().location_constraint(REGION.into()).build();
    let request = client(endpoint).create_bucket().bucket(&name).create_bucket_configuration(place);
    call(request.object_lock_enabled_for_bucket(true).send()).unwrap();
    name
}

/// The library's store on a bucket.
pub fn store(endpoint: &str, bucket: &str) -> S3 {
    S3::new(&sdk(endpoint), &S3Settings::new(format!("s3://{bucket}").parse().unwrap())).unwrap()
}

/// A home whose archive is on MinIO, and its bucket's name.
pub fn home() -> (Home, String) {
    home_on(minio())
}

pub fn home_on(endpoint: &str) -> (Home, String) {
    let (mut home, bucket) = (Home::empty(), bucket(endpoint));
    home.env = aws_env(endpoint, endpoint);
    home.ok(&["init", "--company", "Example", "--archive", &format!("s3://{bucket}"), "--yes"]);
    (home, bucket)
}

/// The same, with every request going through a proxy.
pub fn home_behind(endpoint: &str) -> (Home, String, proxy::Proxy) {
    let proxy = proxy::Proxy::start(endpoint);
    let (home, bucket) = home_on(&proxy.url);
    (home, bucket, proxy)
}

pub fn keys(endpoint: &str, bucket: &str) -> Vec<String> {
    <dyn Reader>::keys(&store(endpoint, bucket), "").unwrap()
}

fn put_over(bucket: &str, key: &str, text: &str) {
    call(client(minio()).put_object().bucket(bucket).key(key).body(text.as_bytes().to_vec().into()).send()).unwrap();
}

fn hide(bucket: &str, key: &str) {
    call(client(minio()).delete_object().bucket(bucket).key(key).send()).unwrap();
}

/// A date for locks.
fn far_off() -> Time {
    Clock::default().now().plus_years(1)
}

fn create(store: &dyn Store, key: &str, text: &str) -> tickmark_archive::Result<Created> {
    Ok(store.create(&[Object { key, bytes: text.as_bytes() }], far_off())?.remove(0))
}
