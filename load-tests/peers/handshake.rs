//! From a ClientHello's bytes to its JA4, beside the `huginn-net-tls` crate.

use std::hint::black_box;
use std::time::Instant;

use anyhow::{Result, ensure};
use huginn_net_tls::tls_process::parse_tls_client_hello_ja4;
use whorl_fingerprint::{Ja4, TlsReader};
use whorl_handshakes::Hello;

/// Each has its extensions in another order, as Chromium's do, so that no branch predictor learns one by heart.
const HELLOS: usize = 1000;
const ROUNDS: usize = 201;

fn main() -> Result<()> {
    let mut random = fastrand::Rng::with_seed(1);
    for key_share in [32, 1216] {
        let mut hello = Hello::browser();
        let share = [&[0, 29][..], &whorl_handshakes::vector(2, &vec![1; key_share])].concat();
        hello.extensions.iter_mut().filter(|it| it.0 == 51).for_each(|it| it.1 = whorl_handshakes::vector(2, &share));
        let wires = (0..HELLOS).map(|_| {
            random.shuffle(&mut hello.extensions);
            hello.wire()
        });
        let wires: Vec<_> = wires.collect();
        let agree = |wire: &Vec<u8>| {
            ours(wire).is_some() && ours(wire).map(|it| it.to_string()) == parse_tls_client_hello_ja4(wire)
        };
        ensure!(wires.iter().all(agree), "the two disagree");

        let allocations = allocation_counter::measure(|| wires.iter().for_each(|wire| _ = black_box(ours(wire))));
        let nanos = |each: &dyn Fn(&[u8])| {
            let started = Instant::now();
            wires.iter().for_each(|wire| each(black_box(wire)));
            started.elapsed().as_nanos() as usize / HELLOS
        };
        let round = |_| {
            (
                nanos(&|wire| _ = black_box(ours(wire).map(|it| it.to_ascii()))),
                nanos(&|wire| _ = black_box(parse_tls_client_hello_ja4(wire))),
            )
        };
        let (mut whorl, mut peer): (Vec<_>, Vec<_>) = (0..ROUNDS).map(round).unzip();
        let [whorl, peer] = [&mut whorl, &mut peer].map(|times| *times.select_nth_unstable(ROUNDS / 2).1);
        println!("allocations on the way to a JA4: {}", allocations.count_total);
        let bytes = wires[0].len();
        let ratio = peer as f64 / whorl as f64;
        println!("| A ClientHello of {bytes} bytes → JA4, ns | `huginn-net-tls` | {peer} | {whorl} | {ratio:.1} | 5 |");
    }
    Ok(())
}

fn ours(wire: &[u8]) -> Option<Ja4> {
    Some(TlsReader::new().feed(wire).ok()??.ja4())
}
