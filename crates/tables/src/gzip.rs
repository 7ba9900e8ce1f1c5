//! Unpacking gzip that is streamed, and so has no limit on its size.

use std::io::{self, Read, Take};

use flate2::read::MultiGzDecoder;

/// Tables unpack to some tens of times their size. A bomb reaches a thousand, and would fill the temporary folder.
const MAX_RATIO: u64 = 200;
const FREE_BYTES: u64 = 256 << 20;

pub struct Unpacking<R> {
    /// What is left of the `Take` tells how much was read.
    decoder: MultiGzDecoder<Take<R>>,
    unpacked: u64,
}

impl<R: Read> Unpacking<R> {
    pub fn new(packed: R) -> Self {
        Self { decoder: MultiGzDecoder::new(packed.take(u64::MAX)), unpacked: 0 }
    }
}

impl<R: Read> Read for Unpacking<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = self.decoder.read(buffer)?;
        self.unpacked += length as u64;
        if self.unpacked > FREE_BYTES + MAX_RATIO * (u64::MAX - self.decoder.get_ref().limit()) {
            return Err(io::Error::other(format!(
                "it unpacks to more than the limit of {} MiB plus {MAX_RATIO} times its size; unpack it first",
                FREE_BYTES >> 20
            )));
        }
        Ok(length)
    }
}
