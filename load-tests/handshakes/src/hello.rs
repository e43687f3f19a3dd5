pub fn codes(list: &[u16]) -> Vec<u8> {
    list.iter().flat_map(|code| code.to_be_bytes()).collect()
}

/// `bytes` after their length, in `width` bytes.
pub fn vector(width: usize, bytes: &[u8]) -> Vec<u8> {
    [&bytes.len().to_be_bytes()[size_of::<usize>() - width..], bytes].concat()
}

pub fn alpn(names: &[&[u8]]) -> (u16, Vec<u8>) {
    (16, vector(2, &names.iter().flat_map(|name| vector(1, name)).collect::<Vec<_>>()))
}

pub fn versions(list: &[u16]) -> (u16, Vec<u8>) {
    (43, vector(1, &codes(list)))
}

pub fn algorithms(list: &[u16]) -> (u16, Vec<u8>) {
    (13, vector(2, &codes(list)))
}

#[derive(Clone, Debug)]
pub struct Hello {
    pub version: u16,
    pub ciphers: Vec<u16>,
    pub extensions: Vec<(u16, Vec<u8>)>,
}

impl Hello {
    pub fn new(version: u16, ciphers: &[u16], extensions: &[(u16, Vec<u8>)]) -> Self {
        Self { version, ciphers: ciphers.into(), extensions: extensions.into() }
    }

    /// Like Chromium's, with GREASE and a large key share. Its JA4 is `t13d1516h2_8daaf6152771_e5627efa2ab1`.
    pub fn browser() -> Self {
        let ciphers = [
            0x3a3a, 0x1301, 0x1302, 0x1303, 0xc02b, 0xc02f, 0xc02c, 0xc030, 0xcca9, 0xcca8, 0xc013, 0xc014, 0x9c, 0x9d,
            0x2f, 0x35,
        ];
        let extensions = [
            (0xfafa, vec![]),
            (0, vector(2, &[&[0], &vector(2, b"site.test")[..]].concat())),
            (23, vec![]),
            (0xff01, vec![0]),
            (10, vector(2, &codes(&[0x4a4a, 29, 23, 24]))),
            (11, vec![1, 0]),
            (35, vec![]),
            alpn(&[b"h2", b"http/1.1"]),
            (5, vec![1, 0, 0, 0, 0]),
            algorithms(&[0x0403, 0x0804, 0x0401, 0x0503, 0x0805, 0x0501, 0x0806, 0x0601]),
            (18, vec![]),
            (51, vector(2, &[codes(&[0x11ec]), vector(2, &[1; 1216])].concat())),
            (45, vec![1, 1]),
            versions(&[0x7a7a, 0x0304, 0x0303]),
            (27, vec![2, 0, 2]),
            (0x4469, vector(2, &vector(1, b"h2"))),
            (21, vec![0; 8]),
        ];
        Self::new(0x0303, &ciphers, &extensions)
    }

    /// DTLS has a `cookie`.
    pub fn body(&self, cookie: Option<&[u8]>) -> Vec<u8> {
        let start = [codes(&[self.version]), vec![7; 32], vector(1, &[9; 32])].concat();
        let mut body =
            [start, cookie.map(|it| vector(1, it)).unwrap_or_default(), vector(2, &codes(&self.ciphers)), vec![1, 0]]
                .concat();
        if !self.extensions.is_empty() {
            let each = self.extensions.iter().flat_map(|(kind, body)| [codes(&[*kind]), vector(2, body)].concat());
            body.extend(vector(2, &each.collect::<Vec<_>>()));
        }
        body
    }

    pub fn message(&self) -> Vec<u8> {
        [vec![1], vector(3, &self.body(None))].concat()
    }

    /// In as few TLS records as it can be.
    pub fn wire(&self) -> Vec<u8> {
        records(&self.message(), 16_384)
    }
}

pub fn records(message: &[u8], bytes_per_record: usize) -> Vec<u8> {
    message.chunks(bytes_per_record).flat_map(|fragment| [vec![22, 3, 1], vector(2, fragment)].concat()).collect()
}

/// A DTLS record with one part of a hello's body.
pub fn dtls_fragment(body: &[u8], part: std::ops::Range<usize>) -> Vec<u8> {
    let three = |number: usize| (number as u32).to_be_bytes()[1..].to_vec();
    let fragment = [vec![1], three(body.len()), vec![0, 0], three(part.start), vector(3, &body[part])].concat();
    [&[22, 0xfe, 0xfd], &[0; 8][..], &vector(2, &fragment)].concat()
}
