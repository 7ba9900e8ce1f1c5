//! The SQL that an administrator runs once.

use super::{
    super::row::{Kind, each_column},
    Identifier, sql,
};

pub struct Ddl {
    pub database: Identifier,
    pub schema: Identifier,
    pub warehouse: Identifier,
    /// `s3://BUCKET` or `s3://BUCKET/PREFIX`, with no quote in it.
    pub bucket: String,
}

impl Ddl {
    fn home(&self) -> String {
        format!("{}.{}", self.database, self.schema)
    }

    /// The index, its cursor and the auditors' view.
    pub fn tables(&self) -> String {
        let column = |name: &str, kind: Kind| {
            format!("{name:17} {}{}", sql::type_of(kind), if name == "evidence_id" { " PRIMARY KEY" } else { "" })
        };
        let (columns, names) = (each_column(",\n  ", column), each_column(",\n  ", |name, _| name.into()));
        format!(include_str!("tables.sql.in"), home = self.home(), columns = columns, names = names)
    }

    /// The stored procedures, the roles and their grants.
    pub fn roles(&self) -> String {
        format!(
            include_str!("roles.sql.in"),
            home = self.home(),
            database = self.database,
            warehouse = self.warehouse,
            insert = sql::insert(":batch"),
            advance = sql::advance([":for_control", ":first_entry", ":next_entry"]),
        )
    }

    /// The records themselves, as a table over the bucket.
    pub fn external(&self) -> String {
        format!(include_str!("external.sql.in"), home = self.home(), bucket = self.bucket)
    }

    pub fn athena(&self) -> String {
        format!(include_str!("athena.sql.in"), bucket = self.bucket)
    }
}
