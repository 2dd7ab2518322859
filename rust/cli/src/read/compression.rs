//! A file's compression, told from its first bytes.

use std::io::{self, BufRead, Read};

use byteorder::{BigEndian, ReadBytesExt};
use flate2::bufread::ZlibDecoder;

/// Far above the 256 KiB that Hadoop writes.
const MAX_HADOOP_BLOCK: usize = 16 << 20;

#[derive(Clone, Copy, PartialEq)]
pub enum Compression {
    None,
    Gzip,
    Zlib,
    Zstd,
    Bzip2,
    HadoopSnappy,
    HadoopLz4,
}

impl Compression {
    /// What a file with this start may be, to be tried in turn. Hadoop's blocks do not name their codec.
    pub fn candidates(head: &[u8]) -> &'static [Self] {
        match head {
            [0x1f, 0x8b, ..] => &[Self::Gzip],
            [0x28, 0xb5, 0x2f, 0xfd, ..] | [0x50..=0x5f, 0x2a, 0x4d, 0x18, ..] => &[Self::Zstd],
            [b'B', b'Z', b'h', b'1'..=b'9', 0x31 | 0x17, 0x41 | 0x72, ..] => &[Self::Bzip2],
            [0x78, 0x9c, ..] => &[Self::Zlib],
            // Text may start with these too.
            [0x78, 0x01 | 0x5e | 0xda, ..] => &[Self::Zlib, Self::None],
            [0, _, _, _, 0, ..] | [0, 0, 0, 0] => &[Self::HadoopSnappy, Self::HadoopLz4, Self::None],
            _ => &[Self::None],
        }
    }

    pub fn undo(self, input: impl BufRead + 'static) -> io::Result<Box<dyn Read>> {
        let blocks =
            |input, decompress| HadoopBlocks { input, decompress, left: 0, plain: io::Cursor::default() };
        let decoder: Box<dyn Read> = match self {
            Self::None => return Ok(Box::new(input)),
            Self::Gzip => Box::new(flate2::bufread::MultiGzDecoder::new(input)),
            Self::Zlib => Box::new(ZlibStreams(Some(ZlibDecoder::new(input)))),
            Self::Zstd => Box::new(zstd::Decoder::with_buffer(input)?),
            Self::Bzip2 => Box::new(bzip2::bufread::MultiBzDecoder::new(input)),
            Self::HadoopSnappy => {
                Box::new(blocks(input, |from, to| Ok(snap::raw::Decoder::new().decompress(from, to)?)))
            }
            Self::HadoopLz4 => Box::new(blocks(input, |from, to| {
                lz4_flex::block::decompress_into(from, to).map_err(io::Error::other)
            })),
        };
        Ok(Box::new(WithWayOut(decoder)))
    }
}

/// A decoder's own errors say no more than "corrupt deflate stream".
struct WithWayOut(Box<dyn Read>);

impl Read for WithWayOut {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).map_err(|error| {
            let way_out = "if the file is damaged or cut short, copy or export it again";
            io::Error::new(error.kind(), format!("{error}; {way_out}"))
        })
    }
}

/// Files that were joined are streams one after another, and the decoder would stop after the first.
struct ZlibStreams<R>(Option<ZlibDecoder<R>>);

impl<R: BufRead> Read for ZlibStreams<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(stream) = &mut self.0 {
            let count = stream.read(buffer)?;
            if count > 0 || buffer.is_empty() || stream.get_mut().fill_buf()?.is_empty() {
                return Ok(count);
            }
            self.0 = self.0.take().map(|ended| ZlibDecoder::new(ended.into_inner()));
        }
        Ok(0)
    }
}

/// A block is its plain length and then chunks, each after its own length, until they add up to that.
struct HadoopBlocks<R> {
    input: R,
    decompress: fn(&[u8], &mut [u8]) -> io::Result<usize>,
    left: usize,
    plain: io::Cursor<Vec<u8>>,
}

impl<R: BufRead> HadoopBlocks<R> {
    fn length(&mut self, limit: usize) -> io::Result<usize> {
        let length = self.input.read_u32::<BigEndian>()? as usize;
        if length > limit { Err(io::Error::other("a compressed block is damaged")) } else { Ok(length) }
    }
}

impl<R: BufRead> Read for HadoopBlocks<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.plain.fill_buf()?.is_empty() {
            if self.left > 0 {
                let mut chunk = vec![0; self.length(MAX_HADOOP_BLOCK)?];
                self.input.read_exact(&mut chunk)?;
                let mut plain = vec![0; self.left.min(MAX_HADOOP_BLOCK)];
                let count = (self.decompress)(&chunk, &mut plain)?;
                plain.truncate(count);
                (self.left, self.plain) = (self.left - count, io::Cursor::new(plain));
            } else if self.input.fill_buf()?.is_empty() {
                break;
            } else {
                self.left = self.length(i32::MAX as usize)?;
            }
        }
        self.plain.read(buffer)
    }
}
