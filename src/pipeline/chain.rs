//! A source's interceptors, each under the name that metrics and dead letters know it by.

use std::collections::{HashMap, HashSet};

use super::interceptor::{Context, Interceptor, Registry, Stop};
use super::{EventState, InterceptorCounts, Item};
use crate::event::{Event, Failure, Stage};
use crate::options::Section;
use crate::process::panics;

pub struct NamedInterceptor {
    /// As configured, or else the type, with a number after it if that is taken.
    pub name: String,
    pub kind: &'static str,
    pub interceptor: Box<dyn Interceptor>,
}

impl NamedInterceptor {
    pub(super) fn read_all(section: &Section<'_>, registry: &Registry) -> Option<Vec<Self>> {
        let items = section.items();
        let chosen_names: Vec<Option<String>> = items.iter().map(|item| item.get("name").read().flatten()).collect();
        let taken: HashSet<&String> = chosen_names.iter().flatten().collect();
        let (mut interceptors, mut seen, mut numbers) = (Vec::new(), HashSet::new(), HashMap::new());
        for (item, chosen) in items.iter().zip(&chosen_names) {
            if let Some(name) = chosen {
                item.get("name").check_name(name);
                if !seen.insert(name) {
                    item.get("name").error("another interceptor of this source has this name");
                }
            }
            let Some((kind, interceptor)) = registry.interceptors.build(&item.sharing(&["name"]), None, registry)
            else {
                continue;
            };
            let numbered = |number| if number == 1 { kind.to_owned() } else { format!("{kind}_{number}") };
            let mut unused = numbers.entry(kind).or_insert(1..).map(numbered);
            let name = chosen.clone().or_else(|| unused.find(|name| !taken.contains(name)))?;
            interceptors.push(Self { name, kind, interceptor });
        }
        (interceptors.len() == items.len()).then_some(interceptors)
    }

    /// `before` is scratch space for undoing a failed interceptor's changes.
    #[inline]
    pub(super) fn pass<'a>(
        &'a self,
        item: &mut Item<'a>,
        stage: Stage<'a>,
        before: &mut Event<'a>,
        context: &Context<'a>,
        counts: &mut InterceptorCounts,
    ) {
        before.headers.copy_from(&item.event.headers);
        before.body = item.event.body;
        let result = panics::contain(|| self.interceptor.intercept(&mut item.event, context));
        match result.unwrap_or_else(|| Err(Stop::fail("the interceptor panicked"))) {
            Ok(()) => counts.passed += 1,
            Err(Stop::Drop) => {
                item.state = EventState::Dropped;
                counts.dropped += 1;
            }
            Err(Stop::Fail(reason)) => {
                std::mem::swap(&mut item.event, before);
                item.state = EventState::Dead(Failure { stage, reason: context.keep(&reason) });
                counts.failed += 1;
            }
        }
    }
}
