//! What the fuzz targets share.

/// Two inputs in one: a little-endian `u16` gives the length of the first.
pub fn pair(data: &[u8]) -> (&[u8], &[u8]) {
    let Some((&length, rest)) = data.split_first_chunk() else { return (data, &[]) };
    rest.split_at(rest.len().min(u16::from_le_bytes(length).into()))
}
