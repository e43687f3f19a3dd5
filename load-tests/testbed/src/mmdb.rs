//! Writes small MMDB files of IPv4 networks.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

const STRING: u8 = 2;
const DOUBLE: u8 = 3;
const MAP: u8 = 7;
const ARRAY: u8 = 11;
const BOOLEAN: u8 = 14;
const INTEGERS: [(&str, u8); 5] = [("uint16", 5), ("uint32", 6), ("int32", 8), ("uint64", 9), ("uint128", 10)];
const SEPARATOR: [u8; 16] = [0; 16];

#[derive(Clone, Copy)]
enum Branch {
    Empty,
    Node(usize),
    Data(usize),
}

/// The networks must not overlap. A whole number is a `uint32`, unless it is written as in `{"uint16": 1}`.
pub fn mmdb(records: &[(&str, Value)]) -> Vec<u8> {
    let mut nodes = vec![[Branch::Empty; 2]];
    let mut data = Vec::new();
    for (network, record) in records {
        let (address, length) = network.split_once('/').unwrap();
        let bits = address.parse::<Ipv4Addr>().unwrap().to_bits();
        let side = |depth: u32| (bits >> (31 - depth) & 1) as usize;
        let last = length.parse::<u32>().unwrap() - 1;
        let mut node = 0;
        for depth in 0..last {
            if let Branch::Node(next) = nodes[node][side(depth)] {
                node = next;
            } else {
                nodes[node][side(depth)] = Branch::Node(nodes.len());
                node = nodes.len();
                nodes.push([Branch::Empty; 2]);
            }
        }
        nodes[node][side(last)] = Branch::Data(data.len());
        encode(record, &mut data);
    }
    let pointer = |branch: &Branch| match branch {
        Branch::Empty => nodes.len(),
        Branch::Node(node) => *node,
        Branch::Data(offset) => nodes.len() + SEPARATOR.len() + offset,
    };
    let tree: Vec<u8> = nodes.iter().flatten().flat_map(|branch| (pointer(branch) as u32).to_be_bytes()).collect();
    let mut file = [&tree, &SEPARATOR[..], &data, b"\xab\xcd\xefMaxMind.com"].concat();
    let metadata = json!({
        "binary_format_major_version": {"uint16": 2},
        "binary_format_minor_version": {"uint16": 0},
        "build_epoch": {"uint64": 1},
        "database_type": "test",
        "description": {},
        "ip_version": {"uint16": 4},
        "languages": [],
        "node_count": nodes.len(),
        "record_size": {"uint16": 32},
    });
    encode(&metadata, &mut file);
    file
}

fn encode(value: &Value, out: &mut Vec<u8>) {
    let typed = INTEGERS.iter().find_map(|(name, kind)| Some((*kind, value.get(name)?.as_u64()?)));
    if let Some((kind, number)) = typed.or(value.as_u64().map(|number| (INTEGERS[1].1, number))) {
        let bytes = &number.to_be_bytes()[number.leading_zeros() as usize / 8..];
        return write(kind, bytes.len(), bytes, out);
    }
    match value {
        Value::String(text) => write(STRING, text.len(), text.as_bytes(), out),
        Value::Number(number) => write(DOUBLE, 8, &number.as_f64().unwrap().to_be_bytes(), out),
        Value::Bool(holds) => write(BOOLEAN, usize::from(*holds), &[], out),
        Value::Array(items) => {
            write(ARRAY, items.len(), &[], out);
            items.iter().for_each(|item| encode(item, out));
        }
        Value::Object(entries) => {
            write(MAP, entries.len(), &[], out);
            for (key, value) in entries {
                write(STRING, key.len(), key.as_bytes(), out);
                encode(value, out);
            }
        }
        Value::Null => panic!("an MMDB file has no null"),
    }
}

fn write(kind: u8, size: usize, bytes: &[u8], out: &mut Vec<u8>) {
    let is_extended = kind > MAP;
    out.push(if is_extended { 0 } else { kind << 5 } | size.min(29) as u8);
    out.extend(is_extended.then(|| kind - MAP));
    out.extend(size.checked_sub(29).map(|rest| u8::try_from(rest).unwrap()));
    out.extend_from_slice(bytes);
}
