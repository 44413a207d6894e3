//! Pauses, resumes and deletes routes, and keeps their feeds.

mod creation;
mod topics;

use std::sync::Arc;

use carril_metadata::settings::Quoted;
use carril_metadata::{Feed, Image, Pause, Record, Remedy, Route, RouteMode};
use carril_wire::{ErrorCode, PartitionId, Refusal};

use crate::{AlterRoute, AmendFeed, Amendment, DeleteRoute, Draft, RouteChange};

const MAX_HOT_RATE: u32 = 1_000_000_000;

/// The route of this name, or the refusal that says there is none.
pub fn route_named<'a>(image: &'a Image, name: &str) -> Result<&'a Arc<Route>, Refusal> {
    image.route_named(name).ok_or_else(|| {
        Refusal::new(ErrorCode::ResourceNotFound, format!("Route {} does not exist.", Quoted(name)))
    })
}

impl Draft<'_> {
    pub(crate) fn alter_route(&mut self, call: &AlterRoute) -> Result<(), Refusal> {
        let route = Route::clone(route_named(&self.image, &call.name)?);
        match call.change {
            RouteChange::Pause => self.pause_route(&route, Pause::Operator),
            RouteChange::Resume => self.resume_route(route, Remedy::Resume)?,
            RouteChange::SkipGap => self.resume_route(route, Remedy::SkipGap)?,
            RouteChange::HotRate(_) if route.mode == RouteMode::Fanout => {
                let name = route.name;
                return Err(invalid(format!("Route '{name}' is a fanout, which spreads no key.")));
            }
            RouteChange::HotRate(rate) => {
                self.record_route(Route { hot_rate: check_hot_rate(rate)?, ..route });
            }
        }
        Ok(())
    }

    pub(crate) fn delete_route(&mut self, DeleteRoute(name): &DeleteRoute) -> Result<(), Refusal> {
        let target = route_named(&self.image, name)?.target.id;
        self.record(Record::RouteDeleted(target));
        Ok(())
    }

    pub(crate) fn amend_feed(&mut self, call: AmendFeed) {
        let Some(route) = self.image.route_into(call.target).cloned() else { return };
        let source =
            self.image.partition(PartitionId { topic: route.source.id, index: call.index });
        if source.is_none_or(|source| source.leader_epoch != call.leader_epoch)
            || self.image.feed(call.target, call.index).revision != call.revision
        {
            return;
        }
        if let Amendment::Pause(pause) = call.amendment {
            self.pause_route(&route, pause);
        }
        self.change_feed(&route, call.index, |feed| amend(feed, call.amendment));
    }

    /// A graver cause replaces a lesser one, and any replaces an operator's wish.
    fn pause_route(&mut self, route: &Route, pause: Pause) {
        let gravity = |pause: Pause| (pause.remedy(), pause != Pause::Operator);
        if route.pause.map(gravity) < Some(gravity(pause)) {
            self.record_route(Route { pause: Some(pause), ..route.clone() });
        }
    }

    fn resume_route(&mut self, route: Route, offered: Remedy) -> Result<(), Refusal> {
        let Some(pause) = route.pause else { return Ok(()) };
        if pause.remedy() > offered {
            let why = route.why_paused(&self.image).unwrap_or_default();
            return Err(invalid(format!("Route '{}' cannot resume. {why}", route.name)));
        }
        let may_skip = offered == Remedy::SkipGap;
        let count = self.image.topic(route.source.id).map_or(0, |source| source.partitions.len());
        for index in 0..count as i32 {
            if self.image.feed(route.target.id, index).may_skip != may_skip {
                self.change_feed(&route, index, |feed| feed.may_skip = may_skip);
            }
        }
        self.record_route(Route { pause: None, ..route });
        Ok(())
    }

    fn record_route(&mut self, route: Route) {
        self.record(Record::Route(Box::new(route)));
    }

    fn change_feed(&mut self, route: &Route, index: i32, change: impl FnOnce(&mut Feed)) {
        let mut feed = Box::new(self.image.feed(route.target.id, index).clone());
        change(&mut feed);
        feed.revision += 1;
        self.record(Record::Feed(route.target.id, index, feed));
    }
}

fn amend(feed: &mut Feed, amendment: Amendment) {
    match amendment {
        Amendment::Rules(rules) if feed.rules.len() + rules.len() <= Feed::MAX_RULES => {
            rules.into_iter().for_each(|rule| feed.add_rule(rule));
        }
        Amendment::Advance(to) if to.supersedes(&feed.floor) => {
            feed.set_floor(to);
        }
        Amendment::Restart(floor) => {
            feed.set_floor(floor);
            (feed.doubted, feed.may_skip) = (None, false);
        }
        Amendment::Skip(floor) => {
            feed.start = floor.offset;
            amend(feed, Amendment::Restart(floor));
        }
        Amendment::Rules(_) | Amendment::Advance(_) | Amendment::Pause(_) => {}
    }
}

fn check_hot_rate(rate: i64) -> Result<u32, Refusal> {
    u32::try_from(rate).ok().filter(|rate| (1..=MAX_HOT_RATE).contains(rate)).ok_or_else(|| {
        invalid(format!("The hot rate is {rate}: give 1 to {MAX_HOT_RATE} records a second."))
    })
}

fn invalid(message: String) -> Refusal {
    Refusal::new(ErrorCode::InvalidRequest, message)
}
