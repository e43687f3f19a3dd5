//! JA4, worked out in the plainest way.

/// What goes into a JA4, in the hello's order and with its GREASE.
#[derive(Clone, Debug, Default)]
pub struct Parts {
    pub version: u16,
    pub versions: Vec<u16>,
    pub ciphers: Vec<u16>,
    pub extensions: Vec<u16>,
    pub algorithms: Vec<u16>,
    pub protocols: Vec<Vec<u8>>,
}

impl Parts {
    /// From the first bytes of a TLS connection; `None` unless they are whole and well formed.
    pub fn of(mut wire: &[u8]) -> Option<Self> {
        let mut message = Vec::new();
        while message.len() < 4 || message.len() < 4 + number(&message[1..4]) {
            take(&mut wire, 3)?;
            message.extend(take_vector(&mut wire, 2)?);
        }
        let body = &mut take_vector(&mut &message[1..], 3)?;
        let mut parts = Self { version: number(take(body, 2)?) as u16, ..Self::default() };
        take(body, 32)?;
        take_vector(body, 1)?;
        parts.ciphers = list(take_vector(body, 2)?);
        take_vector(body, 1)?;
        let mut block = if body.is_empty() { &[][..] } else { take_vector(body, 2)? };
        while !block.is_empty() {
            let kind = number(take(&mut block, 2)?) as u16;
            let mut body = take_vector(&mut block, 2)?;
            match kind {
                _ if parts.extensions.contains(&kind) => {}
                43 => parts.versions = list(take_vector(&mut body, 1)?),
                13 => parts.algorithms = list(take_vector(&mut body, 2)?),
                16 => {
                    let mut names = take_vector(&mut body, 2)?;
                    while !names.is_empty() {
                        parts.protocols.push(take_vector(&mut names, 1)?.into());
                    }
                }
                _ => {}
            }
            parts.extensions.push(kind);
        }
        Some(parts)
    }

    /// `transport` is `t`, `q` or `d`.
    pub fn ja4(&self, transport: char) -> String {
        let hex = |codes: &[u16]| -> Vec<_> {
            codes.iter().filter(|it| !is_grease(**it)).map(|it| format!("{it:04x}")).collect()
        };
        let offered = hex(&self.versions).into_iter();
        let version =
            if transport == 'd' { offered.min() } else { offered.max() }.unwrap_or(format!("{:04x}", self.version));
        let names = "0304:13 0303:12 0302:11 0301:10 0300:s3 0002:s2 feff:d1 fefd:d2 fefc:d3";
        let version = names.split(' ').find_map(|pair| pair.strip_prefix(&format!("{version}:"))).unwrap_or("00");
        let sni = if self.extensions.contains(&0) { 'd' } else { 'i' };
        let first = self.protocols.iter().find(|name| name.len() != 2 || !is_grease(number(name) as u16));
        let alpn = first.filter(|name| !name.is_empty()).map_or("00".into(), |name| {
            let ends = [name[0], name[name.len() - 1]];
            let hex = format!("{:04x}", number(&ends));
            match ends.iter().all(u8::is_ascii_alphanumeric) {
                true => String::from_utf8(ends.into()).unwrap(),
                false => [&hex[..1], &hex[3..]].concat(),
            }
        });

        let mut ciphers = hex(&self.ciphers);
        let mut kinds = hex(&self.extensions);
        let counts = format!("{:02}{:02}", ciphers.len().min(99), kinds.len().min(99));
        kinds.retain(|kind| kind != "0000" && kind != "0010");
        kinds.sort();
        ciphers.sort();
        let tail = format!("{}_{}", kinds.join(","), hex(&self.algorithms).join(","));
        format!(
            "{transport}{version}{sni}{counts}{alpn}_{}_{}",
            hash(&ciphers.join(",")),
            hash(tail.trim_end_matches('_'))
        )
    }
}

fn is_grease(code: u16) -> bool {
    (0..16).any(|step| code == 0x0a0a + step * 0x1010)
}

fn hash(text: &str) -> String {
    let digest = aws_lc_rs::digest::digest(&aws_lc_rs::digest::SHA256, text.as_bytes());
    format!("{:012x}", if text.is_empty() { 0 } else { number(&digest.as_ref()[..6]) })
}

fn take<'a>(bytes: &mut &'a [u8], length: usize) -> Option<&'a [u8]> {
    bytes.split_off(..length)
}

fn take_vector<'a>(bytes: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let length = number(take(bytes, width)?);
    take(bytes, length)
}

fn number(bytes: &[u8]) -> usize {
    bytes.iter().fold(0, |number, byte| number << 8 | usize::from(*byte))
}

fn list(bytes: &[u8]) -> Vec<u16> {
    bytes.chunks(2).map(|code| number(code) as u16).collect()
}
