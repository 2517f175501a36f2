//! A call and its reply on the wire: the total length, a header and a message with their lengths, and a cell block.

use std::time::Duration;

use bytes::Bytes;
use prost::Message;

use super::cells;
use super::error::RpcError;
use super::messages::{Cell, CellBlockMeta, RequestHeader, ResponseHeader};

/// The call id of a reply that concerns the whole connection.
pub const CONNECTION_ID: u32 = u32::MAX;

/// Where a request's cells travel.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Packing {
    /// The least work for both sides, although every cell repeats its row key and timestamp.
    CellBlock,
    /// About half the bytes, for a connection that signs or encrypts each one.
    Message,
}

pub trait Request: Sync {
    fn method(&self) -> &'static str;

    fn message(&self, packing: Packing) -> impl Message;

    fn cell_bytes(&self) -> usize {
        0
    }

    fn write_cells(&self, _block: &mut Vec<u8>) {}
}

/// A method and its message, without cells.
impl<M: Message + Clone + Sync> Request for (&'static str, M) {
    fn method(&self) -> &'static str {
        self.0
    }

    fn message(&self, _: Packing) -> impl Message {
        self.1.clone()
    }
}

#[derive(Debug, PartialEq, Eq)]
pub struct Response {
    message: Bytes,
    cell_block: Bytes,
}

impl Response {
    pub fn message<M: Message + Default>(&self) -> Result<M, RpcError> {
        M::decode(self.message.clone()).map_err(|_| RpcError::malformed())
    }

    pub fn cells(&self) -> Result<Vec<Cell>, RpcError> {
        cells::decode(self.cell_block.clone()).ok_or_else(RpcError::malformed)
    }
}

/// The server drops the call if it has not begun it within `timeout`.
pub fn encode(call_id: u32, request: &impl Request, packing: Packing, timeout: Duration) -> Vec<u8> {
    let cell_bytes = if packing == Packing::CellBlock { request.cell_bytes() } else { 0 };
    let header = RequestHeader {
        call_id,
        method_name: request.method().into(),
        request_param: true,
        cell_block_meta: (cell_bytes > 0).then_some(CellBlockMeta { length: cell_bytes as u32 }),
        timeout: timeout.as_millis().min(i32::MAX as u128) as u32,
    };
    let (header, message) = (header.encode_length_delimited_to_vec(), request.message(packing));
    let message_bytes = message.encoded_len();
    let length = header.len() + prost::length_delimiter_len(message_bytes) + message_bytes + cell_bytes;
    let mut frame = Vec::with_capacity(4 + length);
    frame.extend_from_slice(&(length as u32).to_be_bytes());
    frame.extend_from_slice(&header);
    message.encode_length_delimited(&mut frame).expect("a vector has room");
    if cell_bytes > 0 {
        request.write_cells(&mut frame);
    }
    frame
}

/// Reads what follows the total length, and gives the call id with the outcome. `None` if it is malformed.
pub fn decode(mut frame: Bytes) -> Option<(u32, Result<Response, RpcError>)> {
    let header = ResponseHeader::decode_length_delimited(&mut frame).ok()?;
    if let Some(exception) = &header.exception {
        return Some((header.call_id, Err(exception.into())));
    }
    let length = prost::decode_length_delimiter(&mut frame).ok()?;
    let message = cells::take(&mut frame, length)?;
    let is_whole = frame.len() == header.cell_block_meta.map_or(0, |meta| meta.length as usize);
    is_whole.then_some((header.call_id, Ok(Response { message, cell_block: frame })))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::super::messages::MultiResponse;
    use super::*;

    fn bytes() -> impl Strategy<Value = Vec<u8>> {
        prop::collection::vec(prop_oneof![0..32u8, any::<u8>()], 0..100)
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn only_a_whole_reply_is_read(call_id: u32, message in bytes(), block in bytes()) {
            let cell_block_meta = Some(CellBlockMeta { length: block.len() as u32 });
            let mut frame = ResponseHeader { call_id, exception: None, cell_block_meta }.encode_length_delimited_to_vec();
            prost::encode_length_delimiter(message.len(), &mut frame).unwrap();
            let frame = Bytes::from([&frame[..], &message, &block].concat());
            let expected = Response { message: message.into(), cell_block: block.into() };
            prop_assert_eq!(decode(frame.clone()), Some((call_id, Ok(expected))));
            for cut in 0..frame.len() {
                prop_assert_eq!(decode(frame.slice(..cut)), None);
            }
        }

        #[test]
        fn noise_yields_no_more_than_it_holds(noise in bytes()) {
            let noise = Bytes::from(noise);
            if let Some((_, Ok(response))) = decode(noise.clone()) {
                prop_assert!(response.message.len() + response.cell_block.len() < noise.len());
            }
            let response = Response { message: noise.clone(), cell_block: noise.clone() };
            let regions = response.message::<MultiResponse>().map_or(0, |multi| multi.region_results.len());
            prop_assert!(regions.max(response.cells().map_or(0, |cells| cells.len())) <= noise.len() / 2);
        }
    }
}
