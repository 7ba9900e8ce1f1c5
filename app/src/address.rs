//! A page's state lives in its address.

#[derive(Debug, Clone, Default)]
pub struct Address {
    pub path: String,
    pub query: Vec<(String, String)>,
}

impl Address {
    pub fn of(path: impl Into<String>) -> Self {
        Self { path: path.into(), query: Vec::new() }
    }

    pub fn get(&self, name: &str) -> &str {
        self.query.iter().find(|(key, _)| key == name).map_or("", |(_, value)| value)
    }

    /// With one parameter changed, or gone if `value` is empty, and back on the first page.
    #[must_use]
    pub fn with(&self, name: &str, value: impl ToString) -> Self {
        let kept = self.query.iter().filter(|(key, _)| key != name && key != "cursor").cloned();
        let query = kept.chain([(name.into(), value.to_string())]).filter(|(_, value)| !value.is_empty()).collect();
        Self { path: self.path.clone(), query }
    }

    pub fn href(&self) -> String {
        match serde_urlencoded::to_string(&self.query).unwrap_or_default() {
            query if query.is_empty() => self.path.clone(),
            query => format!("{}?{query}", self.path),
        }
    }
}
