//! The SDK's errors, in words that name the cause and the next step.

use std::{error::Error as Cause, io, iter};

use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};

use crate::Error;

/// S3's name for the error, or nothing if S3 gave none.
pub(crate) fn code<E: ProvideErrorMetadata>(error: &SdkError<E>) -> &str {
    error.code().unwrap_or_default()
}

pub(crate) fn status<E>(error: &SdkError<E>) -> Option<u16> {
    error.raw_response().map(|answer| answer.status().as_u16())
}

pub(crate) fn storage(key: &str, why: impl Into<String>) -> Error {
    Error::Storage { key: key.into(), cause: io::Error::other(why.into()) }
}

pub(crate) fn failed<E: ProvideErrorMetadata + Cause + 'static>(key: &str, error: &SdkError<E>) -> Error {
    // An answer may begin well, and then stall or break off.
    let Some(status) = status(error).filter(|status| *status >= 300 || !code(error).is_empty()) else {
        let causes: Vec<_> = iter::successors(error.source(), |it| (*it).source()).map(ToString::to_string).collect();
        let answer = if error.raw_response().is_some() { "whole answer" } else { "answer" };
        let next = "check the network, the endpoint and the AWS credentials";
        return storage(key, format!("S3 gave no {answer} ({}); {next}", causes.join(": ")));
    };
    let next = match (status, code(error)) {
        (_, "NoSuchBucket") => "; check the bucket's name",
        (301, _) | (_, "AuthorizationHeaderMalformed") => "; check the bucket's region",
        (401 | 403, _) => "; check the AWS credentials and their policy",
        (409 | 429 | 500.., _) => "; try again later",
        _ => "",
    };
    let message = error.message().map(|text| format!(" ({})", text.trim_end_matches('.'))).unwrap_or_default();
    storage(key, format!("S3 answered {status} {}{message}{next}", code(error)))
}
