//! Readers of data-quality engines' output: bytes in, executions out.

mod model;

pub use model::*;

pub struct Document {
    pub name: String,
    pub bytes: Vec<u8>,
}

pub fn read(_bytes: &[u8], _manifest: Option<&[u8]>) -> Result<Output, ReadError> {
    Err(ReadError::NotResults("no reader knows this format".into()))
}

pub fn wants_manifest(_bytes: &[u8]) -> bool {
    false
}

pub fn is_manifest(_bytes: &[u8]) -> bool {
    false
}

impl Output {
    pub fn part(&self, _execution: usize, _checks: &[usize], _rows: RowValues) -> Vec<Document> {
        Vec::new()
    }

    pub fn for_sending(&self, _rows: RowValues) -> (Vec<u8>, Option<Vec<u8>>) {
        (Vec::new(), None)
    }

    pub fn removed_under(&self, _rows: RowValues) -> Vec<String> {
        Vec::new()
    }
}
