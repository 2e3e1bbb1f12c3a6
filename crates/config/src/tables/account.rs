//! `[account.NAME]`.

use reveille_core::settings::AccountSpec;
use schemars::JsonSchema;
use serde::Deserialize;

use super::env::EnvKeys;
use crate::document::Place;
use crate::program::Variables;
use crate::value::Dollars;
use crate::{Presence, Result};

#[derive(Deserialize, JsonSchema)]
#[schemars(deny_unknown_fields)]
pub(super) struct AccountTable {
    /// Once this is spent, no turn starts until midnight UTC.
    max_daily_cost: Option<Dollars>,
    #[serde(flatten)]
    env: EnvKeys,
}

impl AccountTable {
    pub(super) fn build(
        &self,
        table: &Place,
        missing: Presence,
    ) -> Result<(AccountSpec, Variables)> {
        let variables = self.env.build(table, missing)?;
        let spec = AccountSpec {
            max_daily_cost: self.max_daily_cost.map(Into::into),
            env_file: variables.file.as_ref().map(|path| path.display().to_string()),
        };
        Ok((spec, variables))
    }
}
