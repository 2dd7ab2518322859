//! The bytes of a file or an object, read at any offset. An object is read in ranges, ahead of its reader.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, BufRead, Read};
use std::ops::Range;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use bytes::{Buf, Bytes, BytesMut};
use object_store::ObjectMeta;

use super::bucket::{Bucket, Fetch};

/// A file up to this size is read in one call.
const SMALL_BYTES: u64 = 256 << 10;
/// What one call reads from a larger one, if nobody says how much is wanted.
const DISK_BYTES: u64 = 16 << 10;
/// How much of an object is asked for at once, and how many such requests run ahead.
const BLOCK_BYTES: u64 = 2 << 20;
const BLOCKS_AHEAD: usize = 3;

#[derive(Clone)]
pub enum Location {
    Path(PathBuf),
    /// A copy with no name, which goes with the process however that ends.
    Temporary(Arc<File>),
    Object(Arc<Object>),
}

pub struct Object {
    pub bucket: Arc<Bucket>,
    pub meta: ObjectMeta,
    early: Mutex<Option<Fetch>>,
}

impl Location {
    pub fn of_object(bucket: &Arc<Bucket>, meta: ObjectMeta) -> Self {
        Self::Object(Object { bucket: bucket.clone(), meta, early: Mutex::default() }.into())
    }

    /// Its size, and its ETag or time. Empty for a stream, whose name says what it holds.
    pub fn version(&self) -> io::Result<String> {
        match self {
            Self::Path(path) => {
                path.metadata().map(|it| format!("{} {}.{:09}", it.len(), it.mtime(), it.mtime_nsec()))
            }
            Self::Temporary(_) => Ok(String::new()),
            Self::Object(object) => {
                let ObjectMeta { size, e_tag, last_modified, .. } = &object.meta;
                Ok(format!("{size} {}", e_tag.clone().unwrap_or_else(|| last_modified.to_string())))
            }
        }
    }

    /// Says that it will soon be opened, so that small objects do not each wait for a round trip.
    pub fn expect(&self) {
        if let Self::Object(object) = self
            && (1..=SMALL_BYTES).contains(&object.meta.size)
        {
            let mut early = object.early.lock().unwrap_or_else(PoisonError::into_inner);
            early.get_or_insert_with(|| object.bucket.fetch(&object.meta, 0..object.meta.size));
        }
    }

    pub fn open(&self) -> io::Result<Blob> {
        self.expect();
        let on_disk = |file: Arc<File>| {
            let blob = Blob { len: file.metadata()?.len(), backing: Backing::File(file) };
            if blob.len > SMALL_BYTES { Ok(blob) } else { blob.held(0..blob.len) }
        };
        match self {
            Self::Path(path) => on_disk(File::open(path)?.into()),
            Self::Temporary(file) => on_disk(file.clone()),
            Self::Object(object) => {
                let early = object.early.lock().unwrap_or_else(PoisonError::into_inner).take();
                let backing = match early {
                    Some(fetch) => Backing::Held(0, fetch.wait()?),
                    None => Window::new(object, object.meta.size, BLOCK_BYTES).into(),
                };
                Ok(Blob { len: object.meta.size, backing })
            }
        }
    }
}

#[derive(Clone)]
pub struct Blob {
    pub len: u64,
    backing: Backing,
}

#[derive(Clone)]
enum Backing {
    File(Arc<File>),
    /// The bytes from an offset on.
    Held(u64, Bytes),
    Object(Arc<Mutex<Window>>),
}

impl From<Bytes> for Blob {
    fn from(bytes: Bytes) -> Self {
        Self { len: bytes.len() as u64, backing: Backing::Held(0, bytes) }
    }
}

impl Blob {
    /// The length is checked first, since it may come from a damaged file.
    pub fn bytes(&self, start: u64, len: u64) -> io::Result<Bytes> {
        if start.checked_add(len).is_none_or(|end| end > self.len) {
            return Err(outside());
        }
        let first = if len == 0 { Bytes::new() } else { self.some_at(start, len)? };
        if first.len() as u64 >= len {
            return Ok(first.slice(..len as usize));
        }
        let mut all = BytesMut::with_capacity(len as usize);
        all.extend_from_slice(&first);
        while let missing @ 1.. = len - all.len() as u64 {
            let more = self.some_at(start + all.len() as u64, missing)?;
            all.extend_from_slice(&more[..more.len().min(missing as usize)]);
        }
        Ok(all.freeze())
    }

    pub fn reader(&self, offset: u64) -> BlobReader {
        BlobReader { blob: self.clone(), offset, at_hand: Bytes::new() }
    }

    /// One for each of several ranges that are about to be read side by side, as the columns of a row group are.
    pub fn side_by_side(&self, ranges: &[Range<u64>]) -> io::Result<Vec<Self>> {
        let Backing::Object(window) = &self.backing else { return Ok(vec![self.clone(); ranges.len()]) };
        let start = ranges.iter().map(|range| range.start).min().unwrap_or(0);
        let end = ranges.iter().map(|range| range.end).max().unwrap_or(0).clamp(start, self.len.max(start));
        if end - start <= BLOCK_BYTES {
            return Ok(vec![self.held(start..end)?; ranges.len()]);
        }
        let object = window.lock().unwrap_or_else(PoisonError::into_inner).object.clone();
        let share = |range: &Range<u64>| {
            let block = (range.end - range.start) / (end - start).div_ceil(BLOCK_BYTES) + DISK_BYTES;
            let mut window = Window::new(&object, range.end.min(end), block.min(BLOCK_BYTES));
            window.read_ahead(range.start);
            Self { len: self.len, backing: window.into() }
        };
        Ok(ranges.iter().map(share).collect())
    }

    fn held(&self, range: Range<u64>) -> io::Result<Self> {
        Ok(Self {
            len: self.len,
            backing: Backing::Held(range.start, self.bytes(range.start, range.end - range.start)?),
        })
    }

    /// At least one byte, and more or fewer than `wanted`.
    fn some_at(&self, offset: u64, wanted: u64) -> io::Result<Bytes> {
        match &self.backing {
            Backing::File(file) => {
                let mut bytes = vec![0; wanted.min(self.len - offset) as usize];
                file.read_exact_at(&mut bytes, offset).map(|()| bytes.into())
            }
            Backing::Held(start, bytes) => rest_of(*start, bytes, offset).ok_or_else(outside),
            Backing::Object(window) => {
                window.lock().unwrap_or_else(PoisonError::into_inner).some_at(offset, wanted)
            }
        }
    }
}

fn rest_of(start: u64, bytes: &Bytes, offset: u64) -> Option<Bytes> {
    offset
        .checked_sub(start)
        .filter(|&skip| skip < bytes.len() as u64)
        .map(|skip| bytes.slice(skip as usize..))
}

fn outside() -> io::Error {
    io::Error::other("the file is damaged: it points past its end")
}

/// The block of an object that is being read, and the requests for those after it.
struct Window {
    object: Arc<Object>,
    end: u64,
    block: u64,
    start: u64,
    current: Bytes,
    ahead: VecDeque<Fetch>,
}

impl From<Window> for Backing {
    fn from(window: Window) -> Self {
        Self::Object(Mutex::new(window).into())
    }
}

impl Window {
    fn new(object: &Arc<Object>, end: u64, block: u64) -> Self {
        Self {
            object: object.clone(),
            end,
            block,
            start: u64::MAX,
            current: Bytes::new(),
            ahead: VecDeque::new(),
        }
    }

    fn some_at(&mut self, offset: u64, wanted: u64) -> io::Result<Bytes> {
        if let Some(rest) = rest_of(self.start, &self.current, offset) {
            return Ok(rest);
        }
        if offset >= self.end {
            return Err(outside());
        }
        let goes_on = self.start.checked_add(self.current.len() as u64) == Some(offset);
        while self.ahead.front().is_some_and(|fetch| !fetch.range.contains(&offset)) {
            self.ahead.pop_front();
        }
        if goes_on && self.ahead.is_empty() {
            self.read_ahead(offset);
        }
        let fetch = match self.ahead.pop_front() {
            Some(fetch) => {
                self.read_ahead(fetch.range.end);
                fetch
            }
            // After a jump, as to a footer, nothing says that more will be wanted.
            None => {
                let len = wanted.clamp(4 * DISK_BYTES, BLOCK_BYTES);
                self.object.bucket.fetch(&self.object.meta, offset..self.end.min(offset + len))
            }
        };
        (self.start, self.current) = (fetch.range.start, fetch.wait()?);
        rest_of(self.start, &self.current, offset).ok_or_else(outside)
    }

    fn read_ahead(&mut self, from: u64) {
        let mut next = self.ahead.back().map_or(from, |last| last.range.end);
        while self.ahead.len() < BLOCKS_AHEAD && next < self.end {
            let range = next..self.end.min(next + self.block);
            next = range.end;
            self.ahead.push_back(self.object.bucket.fetch(&self.object.meta, range));
        }
    }
}

pub struct BlobReader {
    blob: Blob,
    /// Of the first byte that is not at hand.
    offset: u64,
    at_hand: Bytes,
}

impl BufRead for BlobReader {
    fn fill_buf(&mut self) -> io::Result<&[u8]> {
        if self.at_hand.is_empty() && self.offset < self.blob.len {
            self.at_hand = self.blob.some_at(self.offset, DISK_BYTES)?;
            self.offset += self.at_hand.len() as u64;
        }
        Ok(&self.at_hand)
    }

    fn consume(&mut self, count: usize) {
        self.at_hand.advance(count);
    }
}

impl Read for BlobReader {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = self.fill_buf()?.read(buffer)?;
        self.consume(count);
        Ok(count)
    }
}

#[cfg(test)]
mod tests {
    use object_store::ObjectStoreExt;
    use object_store::memory::InMemory;

    use super::*;
    use crate::find::bucket::RUNTIME;

    #[test]
    fn an_object_reads_as_its_bytes_in_any_order() {
        let mut random = fastrand::Rng::with_seed(1);
        let bytes: Bytes = std::iter::repeat_with(|| random.u8(..)).take(20 << 20).collect();
        let bucket =
            Arc::new(Bucket { name: "b".into(), store: Arc::new(InMemory::new()), url: String::new() });
        let put = |bytes: Bytes| RUNTIME.block_on(bucket.store.put(&"k".into(), bytes.into())).unwrap();
        put(bytes.clone());
        let location =
            Location::of_object(&bucket, bucket.look_up(&["k".into()]).unwrap().remove(0).unwrap());
        let blob = location.open().unwrap();

        let mut all = Vec::new();
        blob.reader(7).read_to_end(&mut all).unwrap();
        assert!(all == bytes[7..]);
        for _ in 0..30 {
            let mut cuts: Vec<u64> = (0..4).map(|_| random.u64(..=blob.len) >> random.u8(..3)).collect();
            cuts.sort_unstable();
            let ranges: Vec<_> = cuts.windows(2).map(|pair| pair[0]..pair[1]).collect();
            for (part, Range { start, end }) in blob.side_by_side(&ranges).unwrap().iter().zip(ranges) {
                let (start, expected) =
                    (random.u64(start..=end), |start| &bytes[start as usize..end as usize]);
                assert!(part.bytes(start, end - start).unwrap() == expected(start));
                assert!(blob.bytes(start, end - start).unwrap() == expected(start));
            }
        }
        assert!(blob.bytes(1, blob.len).is_err() && blob.bytes(1, u64::MAX).is_err());
        put(bytes.slice(1..));
        assert!(location.open().unwrap().bytes(0, 1).unwrap_err().to_string().contains("changed while"));
    }
}
