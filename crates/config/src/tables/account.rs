//! `[account.NAME]`.

use reveille_core::hours::{Hours, HoursError};
use reveille_core::settings::AccountSpec;
use reveille_core::usage::Reserve;
use schemars::JsonSchema;
use serde::Deserialize;

use super::env::EnvKeys;
use crate::document::Place;
use crate::program::Variables;
use crate::value::{Dollars, Invalid};
use crate::{MissingPaths, Result};

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(super) struct AccountTable {
    /// Once this is spent, no turn starts until midnight UTC.
    max_daily_cost: Option<Dollars>,
    /// No task starts once a usage window has less than this left, such as "40%".
    leave: Option<Percentage>,
    /// Tasks start only in these hours, such as "22:00-07:30".
    hours: Option<String>,
    /// The time zone of `hours`, such as "Europe/Paris". By default, the machine's.
    zone: Option<String>,
    #[serde(flatten)]
    env: EnvKeys,
}

impl AccountTable {
    pub(super) fn build(
        &self,
        table: &Place,
        missing: MissingPaths,
    ) -> Result<(AccountSpec, Variables)> {
        let variables = self.env.build(table, missing)?;
        let spec = AccountSpec {
            max_daily_cost: self.max_daily_cost.map(Into::into),
            leave: self.leave.map(|Percentage(reserve)| reserve),
            hours: self.hours(table)?,
            env_file: variables.file.as_ref().map(|path| path.display().to_string()),
        };
        Ok((spec, variables))
    }

    fn hours(&self, table: &Place) -> Result<Option<Hours>> {
        let help = "write it like hours = \"22:00-07:30\" and zone = \"Europe/Paris\"";
        let Some(text) = &self.hours else {
            let alone =
                || table.at("zone").error("`zone` is for an account with `hours`").help(help);
            return self.zone.as_ref().map_or(Ok(None), |_| Err(alone()));
        };
        Hours::new(text, self.zone.as_deref()).map(Some).map_err(|why| {
            let key = if matches!(why, HoursError::UnknownZone { .. }) { "zone" } else { "hours" };
            let error = table.at(key).error(format!("the hours of account {}: {why}", table.key()));
            error.caused_by(why).help(help)
        })
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(title = "a percentage in quotes, such as \"40%\"")]
struct Percentage(#[schemars(with = "String")] Reserve);

impl TryFrom<String> for Percentage {
    type Error = Invalid;

    fn try_from(text: String) -> std::result::Result<Self, Invalid> {
        text.parse().map(Self).map_err(|why| Invalid::new("has a wrong value", why))
    }
}
