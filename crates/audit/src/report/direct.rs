//! Access that bypassed the portal. Its keys and queries stay out, as they would show what auditors selected.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use tickmark_archive::Result;

use super::{Direct, DirectVisitor, Reading, scanners};

impl DirectVisitor {
    pub fn remark(&self) -> &'static str {
        match (self.scanner, self.settings_only) {
            (true, true) => "AWS's own scanner; settings only",
            (true, false) => "AWS's own scanner",
            (false, true) => "Settings only",
            (false, false) => "",
        }
    }
}

impl Reading<'_> {
    pub(super) fn direct(&self) -> Result<Direct> {
        let read = self.frozen.archive.direct_access(self.frozen.checkpoint.head.size, self.window, false)?;
        let (mut visitors, mut own_requests) = (BTreeMap::new(), 0);
        let events = read.events.iter().map(|it| &it.event);
        for event in events.filter(|it| it.control_id.as_ref().is_none_or(|id| self.scope.has(id))) {
            if event.own.is_some() {
                own_requests += 1;
                continue;
            }
            let visitor = visitors.entry((&event.who, &event.target)).or_insert_with(|| DirectVisitor {
                who: event.who.clone(),
                target: event.target.clone(),
                reads: 0,
                writes: 0,
                refused: 0,
                first: event.at,
                last: event.at,
                scanner: true,
                settings_only: true,
            });
            visitor.last = event.at;
            visitor.scanner &= scanners::is_of_a_scanner(event);
            visitor.settings_only &= scanners::is_of_settings(event);
            match (event.refused, event.write) {
                (true, _) => visitor.refused += 1,
                (_, true) => visitor.writes += 1,
                _ => visitor.reads += 1,
            }
        }
        let mut visitors: Vec<_> = visitors.into_values().collect();
        // However busy a scanner is, whoever else reached for evidence comes before it.
        visitors.sort_by_key(|it| (it.settings_only, it.scanner, Reverse((it.writes, it.reads + it.refused))));
        let caveats: BTreeSet<_> = read.imports.into_iter().flat_map(|it| it.body.caveats).collect();
        Ok(Direct { coverage: read.coverage, visitors, own_requests, caveats: caveats.into_iter().collect() })
    }
}
