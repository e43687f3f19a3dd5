//! `whorl token`: a hub's named tokens.

use std::io::{self, Write};

use anyhow::{Context, Result, anyhow};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use serde_json::{Value, json};
use whorl_client::Error;
use whorl_control::{Act, NamedToken, Standing, check_name};
use whorl_service::api::ApiError;
use whorl_service::roles::Role;

use crate::rules::HubFlags;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Make a token, and print it. It cannot be shown again
    Create {
        /// Whose it is. The history shows this name
        #[arg(value_parser = name)]
        name: String,
        /// A viewer reads, an editor also changes the rules, and an admin does all. An edge sends events and pulls
        #[arg(long, value_parser = PossibleValuesParser::new(Role::ALL.map(Role::name)).try_map(|it| it.parse::<Role>()))]
        role: Role,
        #[command(flatten)]
        hub: HubFlags,
    },
    /// List the tokens, with who made and who revoked each
    List {
        #[command(flatten)]
        hub: HubFlags,
    },
    /// End a token at once, on every hub and intake
    Revoke {
        #[arg(value_parser = name)]
        name: String,
        #[command(flatten)]
        hub: HubFlags,
    },
}

pub(crate) fn run(command: Command) -> Result<()> {
    carry_out(command).map_err(|error| match error.downcast_ref::<Error>() {
        Some(refusal) if refusal.is_unauthorized() => {
            anyhow!("{refusal}\n  help: put an admin's token in WHORL_TOKEN, or name its file in WHORL_TOKEN_FILE")
        }
        _ => error,
    })
}

fn carry_out(command: Command) -> Result<()> {
    let (Command::Create { hub, .. } | Command::List { hub } | Command::Revoke { hub, .. }) = &command;
    let hub = hub.connect()?.as_admin();
    let standing: Option<Standing> = match hub.whoami() {
        // This refusal asks only for a reader's token. That of the command itself names the right one.
        Err(error) if error.is_unauthorized() => None,
        answer => Some(answer?.context("this hub has no named tokens; upgrade it")?),
    };
    let mut out = io::stdout().lock();
    match command {
        Command::Create { name, role, .. } => {
            let made: Value = hub.create_token(&json!({"name": name, "role": role}))?;
            writeln!(out, "{}", made["token"].as_str().context("the hub's answer has no token")?)?;
            eprintln!("{name} has the role {role}. Give them this token, as WHORL_TOKEN: it is not shown again");
        }
        Command::List { .. } => {
            for NamedToken { name, role, created, revoked } in hub.get::<Vec<_>>("/v1/tokens")? {
                let state = revoked.map_or("valid".into(), |act| format!("revoked {}", described(&act)));
                writeln!(out, "{}\t{role}\tmade {}\t{state}", printable(&name), described(&created))?;
            }
        }
        Command::Revoke { name, .. } => {
            hub.revoke_token::<NamedToken>(&name)?;
            eprintln!("the token {name} is revoked");
        }
    }
    let Some(standing) = standing else { return Ok(()) };
    let open = [(standing.openness.anyone_may_read, "read"), (standing.openness.anyone_may_write, "send events")];
    let open: Vec<_> = open.into_iter().filter_map(|(is_open, what)| is_open.then_some(what)).collect();
    if !open.is_empty() {
        eprintln!("warning: anyone who reaches this hub may {} with no token", open.join(" and "));
        eprintln!("  help: once each edge has a token, start the hub with --require-token");
    }
    Ok(())
}

fn name(text: &str) -> Result<String, ApiError> {
    check_name(text).map(|()| text.into())
}

fn described(Act { who, when }: &Act) -> String {
    format!("{when} by {}", printable(who.as_deref().unwrap_or("the admin token")))
}

pub(crate) fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}
