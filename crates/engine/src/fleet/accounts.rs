//! The fleet's accounts. Changes to them are found by comparison, so none can go unsaved or unheard.

use std::collections::BTreeMap;

use reveille_core::{Account, AccountName, Settings, WorkerName};
use reveille_store::Result;

use crate::transaction::Transaction;

#[derive(Default)]
pub(crate) struct Accounts {
    all: BTreeMap<AccountName, Account>,
    /// Of those that have been borrowed for a change: how each is stored, if it is.
    stored: BTreeMap<AccountName, Option<Account>>,
    /// And how each was when its workers last heard of it.
    announced: BTreeMap<AccountName, Account>,
}

impl Accounts {
    pub(super) fn load(tx: &Transaction) -> Result<Self> {
        let all = tx.store.accounts()?.into_iter().map(|account| (account.name.clone(), account));
        Ok(Self { all: all.collect(), ..Self::default() })
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Account> {
        self.all.values()
    }

    pub(super) fn get(&self, name: &AccountName) -> Option<&Account> {
        self.all.get(name)
    }

    /// An account that nothing has happened to is open, and need not be stored.
    pub(super) fn edit(&mut self, name: &AccountName) -> &mut Account {
        let account = self.all.entry(name.clone()).or_insert_with(|| Account::new(name.clone()));
        self.stored.entry(name.clone()).or_insert_with(|| Some(account.clone()));
        self.announced.entry(name.clone()).or_insert_with(|| account.clone());
        account
    }

    pub(super) fn edit_all(&mut self, mut change: impl FnMut(&mut Account)) {
        for name in self.all.keys().cloned().collect::<Vec<_>>() {
            change(self.edit(&name));
        }
    }

    /// For a worker that can no longer try for its account, and cannot say so itself.
    pub(crate) fn stand_down(&mut self, worker: &WorkerName) {
        self.edit_all(|account| account.stand_down(worker));
    }

    /// Has an account written again from memory, or as an open one if it is not known.
    pub(crate) fn rewrite(&mut self, name: &AccountName) {
        self.edit(name);
        self.stored.insert(name.clone(), None);
    }

    /// The accounts whose workers would now decide differently than when this was last called.
    pub(super) fn take_changed_gates(&mut self) -> Vec<AccountName> {
        let earlier = std::mem::take(&mut self.announced).into_iter();
        earlier
            .filter(|(name, was)| self.all[name].gate_differs(was))
            .map(|(name, _)| name)
            .collect()
    }

    /// Reads them all again, and returns those whose workers may now decide differently.
    pub(super) fn refresh(
        &mut self,
        settings: &Settings,
        tx: &Transaction,
    ) -> Result<Vec<AccountName>> {
        let mut changed = Vec::new();
        for account in tx.store.accounts()? {
            let hold = |account: &Account| account.hold(&settings.account(&account.name), tx.now());
            let differs = |was: &Account| account.gate_differs(was) || hold(&account) != hold(was);
            // One that this step has already changed was read in this step.
            if !self.stored.contains_key(&account.name) {
                changed.extend(
                    self.all.get(&account.name).is_none_or(differs).then(|| account.name.clone()),
                );
                self.all.insert(account.name.clone(), account);
            }
        }
        Ok(changed)
    }

    pub(super) fn save(&mut self, tx: &mut Transaction) -> Result<()> {
        for (name, stored) in std::mem::take(&mut self.stored) {
            if stored.as_ref() != Some(&self.all[&name]) {
                tx.store.save_account(&self.all[&name])?;
            }
        }
        Ok(())
    }
}
