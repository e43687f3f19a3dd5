//! HTTP/1, to clients and to the origin. `httparse` reads the headers. Nothing is passed on as it came: every head is
//! written afresh and every body is framed afresh, so the edge and the origin cannot disagree on where a request ends.
//!
//! hyper would refuse targets that nginx takes, lose an answer that comes early, and build a map for each head.

mod body;
pub(super) mod fuzz;
mod head;
mod responder;
mod server;
mod tunnel;

pub(super) use self::body::{BodyDecoder, Framing, write_chunk};
pub(super) use self::head::{HeadEnd, OriginHead, write_field, write_length};
pub(super) use self::server::serve;
