//! Key-pair sign-in: a JWT that is its own bearer token.

use std::{
    fs,
    sync::Mutex,
    time::{Duration, Instant},
};

use super::SnowflakeSettings;
use crate::{Error, Result, locked};

/// Snowflake honours a token for an hour, whatever it says.
const RENEW_AFTER: Duration = Duration::from_secs(50 * 60);

#[derive(Default)]
pub struct Token(Mutex<Option<(Instant, String)>>);

impl Token {
    /// Reads the key anew for each token, so that a rotated key needs no restart.
    pub fn get(&self, settings: &SnowflakeSettings) -> Result<String> {
        let mut held = locked(&self.0);
        if let Some((_, token)) = held.as_ref().filter(|(made, _)| made.elapsed() < RENEW_AFTER) {
            return Ok(token.clone());
        }
        // A locator's region and cloud are part of the host, and not of the name.
        let account = settings.account.split('.').next().unwrap_or_default();
        let name = format!("{account}.{}", settings.user).to_uppercase();
        let token = snowflake_jwt::generate_jwt_token(private_key(settings)?.trim(), &name).map_err(|_| {
            Error::Snowflake(
                "needs an unencrypted RSA key in PKCS #8 form; `openssl pkcs8 -topk8 -nocrypt` converts one".into(),
            )
        })?;
        *held = Some((Instant::now(), token.clone()));
        Ok(token)
    }

    pub fn forget(&self) {
        *locked(&self.0) = None;
    }
}

fn private_key(settings: &SnowflakeSettings) -> Result<String> {
    let key = match (&settings.private_key_file, &settings.private_key_env) {
        (Some(path), None) => {
            fs::read_to_string(path).map_err(|cause| format!("needs the key in {}: {cause}", path.display()))
        }
        (None, Some(name)) => std::env::var(name)
            .map_err(|_| "needs a key, and the variable that private_key_env names is not set".into()),
        _ => Err("needs one key: set either private_key_file or private_key_env in [snowflake]".into()),
    };
    key.map_err(Error::Snowflake)
}
