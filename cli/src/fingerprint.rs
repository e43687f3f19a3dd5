use std::io::{self, Write};
use std::net::SocketAddr;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::ValueEnum;
use whorl_capture::Found;
use whorl_ingest::open_capture;

use crate::input::Input;
use crate::output;

#[derive(clap::Args)]
pub(crate) struct Args {
    /// pcap or pcapng files: plain, gzip or zstd. `-` is standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// How the flows are printed
    #[arg(long, default_value = "table")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Format {
    /// For reading
    Table,
    /// One object a line, with the raw JA4 and the JA3 too
    Json,
}

/// Each row is printed as it is found, so that a live capture can be piped in.
pub(crate) fn run(args: &Args) -> Result<()> {
    let mut errors = Vec::new();
    let mut out = io::stdout().lock();
    let mut has_header = false;
    for input in Input::all(&args.files)? {
        let name = &input.name;
        let mut capture = match input.open().and_then(open_capture).with_context(|| name.clone()) {
            Ok(capture) => capture,
            Err(error) => {
                errors.push(error);
                continue;
            }
        };
        let mut flows = 0u64;
        for found in &mut capture {
            flows += 1;
            if args.format == Format::Json {
                output::write_json(&mut out, &found)?;
                continue;
            }
            if !std::mem::replace(&mut has_header, true) {
                write_row(&mut out, &["time", "ja4", "client", "server", "sni"].map(Into::into))?;
            }
            write_row(&mut out, &cells(found))?;
        }
        capture.warnings().iter().for_each(|warning| eprintln!("warning: {name}: {warning}"));
        if flows == 0 {
            eprintln!("warning: {name}: none of its {} packets has a ClientHello", capture.packets());
        }
    }
    output::last_error(errors)
}

fn cells(found: Found) -> [String; 5] {
    [
        found.ts.map_or("-".into(), |time| time.to_string()),
        found.ja4.to_string(),
        SocketAddr::new(found.client_ip, found.client_port).to_string(),
        SocketAddr::new(found.server_ip, found.server_port).to_string(),
        found.sni.unwrap_or("-".into()),
    ]
}

fn write_row(out: &mut impl Write, [time, ja4, client, server, sni]: &[String; 5]) -> io::Result<()> {
    writeln!(out, "{time:24}  {ja4:36}  {client:21}  {server:21}  {sni}")
}
