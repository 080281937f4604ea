//! `status`: the numbers in a campaign's folder, or those of a fleet on its server.

use anyhow::{Result, anyhow, ensure};
use serde_json::json;
use statewalk_campaign::{Address, Campaign, Changes, Fleet};

use crate::options::DEFAULT_OUT;
use crate::options::with_password;
use crate::{output, view};
use clap::Args;
use std::path::PathBuf;

#[derive(Args)]
pub struct StatusArgs {
    /// The campaign folder, or a fleet's redis://HOST/NAME
    #[arg(default_value = DEFAULT_OUT)]
    pub out: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

pub fn status(args: &StatusArgs) -> Result<()> {
    if let Some(address) = args.out.to_str().filter(|text| text.contains("://")) {
        return of_fleet(&with_password(address.parse()?), args.json);
    }
    // The usual error would repeat the name, and with it a password.
    let has_login =
        args.out.to_string_lossy().rsplit_once('@').is_some_and(|it| it.0.contains(':'));
    ensure!(args.out.exists() || !has_login, "that is no folder; begin an address with redis://");
    let status = Campaign::read_status(&args.out)?;
    if args.json {
        output::print_json(&serde_json::to_string_pretty(&status)?);
    } else {
        output::print(&view::summary(&status, &args.out));
        Changes::read(&args.out)?.iter().for_each(|it| output::print(&view::changes(it)));
    }
    Ok(())
}

fn of_fleet(address: &Address, as_json: bool) -> Result<()> {
    let fleet = Fleet::look(address).map_err(|why| anyhow!("cannot ask {address}: {why}"))?;
    ensure!(!fleet.members.is_empty(), "no machine has joined {address} of late; check the name");
    if as_json {
        output::print_json(&format!("{:#}", json!({ "fleet": fleet })));
    } else {
        output::print(&view::fleet(&fleet));
    }
    Ok(())
}
