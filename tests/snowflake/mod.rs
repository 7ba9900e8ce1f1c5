//! The index on Snowflake, against snowduck and a scripted server.

mod client;
mod contract;
mod product;

use std::{fs, path::PathBuf, process::Command, sync::OnceLock};

use serde_json::json;
use tickmark_archive::index::{
    Snowflake, SnowflakeSettings,
    snowflake::{Cells, Client, Ddl},
};

use crate::{services, support::*};

/// The file of an RSA key, made for this run of the tests.
pub fn private_key() -> &'static PathBuf {
    static KEY: OnceLock<PathBuf> = OnceLock::new();
    KEY.get_or_init(|| {
        let path = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join(services::unique("snowflake-key-"));
        fs::write(&path, Ran::of(Command::new("openssl").args(["genpkey", "-algorithm", "RSA"])).exits(0).stdout)
            .unwrap();
        path
    })
}

/// The `[snowflake]` table for a server at `url`. More settings may follow it.
pub fn toml_for(url: &str, database: &str) -> String {
    format!(
        "[snowflake]\naccount = \"xy12345.eu-west-1\"\nuser = \"tickmark\"\nprivate_key_file = {}\n\
         url = \"{url}\"\ndatabase = \"{database}\"\n",
        json!(private_key())
    )
}

pub fn settings_of(toml: &str) -> SnowflakeSettings {
    toml::from_str(toml.trim_start_matches("[snowflake]")).unwrap()
}

/// A database of its own on snowduck.
pub struct Database {
    pub name: String,
}

impl Database {
    /// With the schema `audit`, and no table.
    pub fn empty() -> Self {
        let database = Self { name: services::unique("DB").to_uppercase() };
        // snowduck makes the database that a request names.
        database.sql(&format!("CREATE SCHEMA IF NOT EXISTS {}.AUDIT", database.name), &[]);
        database
    }

    /// With our tables. Their key is left out, as snowduck would enforce it and Snowflake does not.
    pub fn new() -> Self {
        let (database, bucket) = (Self::empty(), String::new());
        let SnowflakeSettings { database: name, schema, .. } = database.settings();
        let ddl = Ddl { warehouse: name.clone(), database: name, schema, bucket }.tables().replace(" PRIMARY KEY", "");
        ddl.split_terminator(";\n").for_each(|statement| drop(database.sql(statement, &[])));
        database
    }

    /// For `Home::configure`.
    pub fn toml(&self) -> String {
        self.toml_at(services::snowduck())
    }

    pub fn toml_at(&self, url: &str) -> String {
        toml_for(url, &self.name) + "procedures = false\n"
    }

    pub fn settings(&self) -> SnowflakeSettings {
        settings_of(&self.toml())
    }

    pub fn index(&self) -> Snowflake {
        Snowflake::new(&self.settings())
    }

    #[track_caller]
    pub fn sql(&self, statement: &str, bindings: &[Option<&str>]) -> Vec<Cells> {
        Client::new(&self.settings()).query(statement, bindings).unwrap()
    }

    #[track_caller]
    pub fn count(&self, table: &str) -> u64 {
        self.sql(&format!("SELECT COUNT(*) FROM {table}"), &[])[0][0].as_ref().unwrap().parse().unwrap()
    }
}
