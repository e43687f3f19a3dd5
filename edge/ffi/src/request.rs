//! A request, as C gives it.

use whorl_schemas::{Protocol, Request};

use crate::memory::{Growing, items, whorl_text};
use crate::status::Failure;

#[repr(C)]
pub struct whorl_header {
    pub name: whorl_text,
    pub value: whorl_text,
}

/// A request that is to be scored. What is left zero is unknown. Text need not be UTF-8.
#[repr(C)]
pub struct whorl_request {
    pub size: usize,
    /// Plain HTTP has none.
    pub ja4: whorl_text,
    pub ja3: whorl_text,
    /// The HTTP/2 signature; see docs/fingerprints.md.
    pub http2: whorl_text,
    /// The client's address, such as `192.0.2.1` or `2001:db8::1`.
    pub ip: whorl_text,
    pub country: whorl_text,
    /// Such as `HTTP/1.1` or `HTTP/2.0`.
    pub protocol: whorl_text,
    pub method: whorl_text,
    pub host: whorl_text,
    /// As it was sent, without the query.
    pub path: whorl_text,
    /// Without its `?`.
    pub query: whorl_text,
    /// The body, or its start. 128 KiB are inspected; give one byte more, if there is one, for the rules to know.
    pub body: whorl_text,
    /// All of them, in the client's order. The User-Agent is taken from here.
    pub headers: *const whorl_header,
    pub header_count: usize,
    pub asn: u32,
    /// As in `whorl_hello`.
    pub grease: i32,
    /// If not 0, `challenge` rules are passed over.
    pub solved_challenge: u32,
    /// If not 0, the verdict has `json`.
    pub wants_json: u32,
}

// SAFETY: it is `repr(C)`, starts with its size and holds only numbers and raw pointers.
unsafe impl Growing for whorl_request {
    const NAME: &str = "request";
}

impl whorl_request {
    /// Lends it out as the scorer's type. Its pointers must be null or valid.
    pub(crate) unsafe fn with<T>(&self, read: impl FnOnce(&Request<'_>) -> T) -> Result<T, Failure> {
        // SAFETY: the caller vouches for the pointers, and what they point at is only used within this call.
        let text = |text: whorl_text, name| unsafe { text.lossy(name) };
        let mut request = Request::default();
        // SAFETY: as above.
        let given = unsafe {
            request.ja4 = self.ja4.parse("ja4")?;
            request.ip = self.ip.parse("ip")?;
            request.body = self.body.bytes("body")?;
            items(self.headers, self.header_count, "headers")?
        };
        let header = |header: &whorl_header| {
            let name = text(header.name, "a header's name")?;
            let value = text(header.value, "a header's value")?;
            Ok((name.unwrap_or_default(), value.unwrap_or_default()))
        };
        let headers = given.unwrap_or_default().iter().map(header).collect::<Result<Vec<_>, Failure>>()?;
        let headers: Vec<(&str, &str)> = headers.iter().map(|(name, value)| (&**name, &**value)).collect();
        request.headers = given.map(|_| &headers[..]);
        request.ua = given.map(|_| request.header("user-agent").unwrap_or_default());

        let texts = [
            text(self.ja3, "ja3")?,
            text(self.http2, "http2")?,
            text(self.country, "country")?,
            text(self.method, "method")?,
            text(self.host, "host")?,
            text(self.path, "path")?,
            text(self.query, "query")?,
        ];
        [request.ja3, request.http2, request.country, request.method, request.host, request.path, request.query] =
            texts.each_ref().map(Option::as_deref);
        request.protocol = text(self.protocol, "protocol")?.map(|name| Protocol::from_name(&name));
        request.asn = (self.asn != 0).then_some(self.asn);
        request.grease = (self.grease != 0).then_some(self.grease > 0);
        request.solved_challenge = self.solved_challenge != 0;
        Ok(read(&request))
    }
}
