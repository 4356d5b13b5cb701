//! The layer for `tracing`.

use std::sync::{Barrier, Mutex};

use bareperf_probe::Format;
use bareperf_rig::tests;
use tracing::field::{Empty, Field};
use tracing::{Instrument, Span, Subscriber, info_span};
use tracing_subscriber::Layer;
use tracing_subscriber::layer::Context;
use tracing_subscriber::prelude::*;

use super::*;

fn traced(
    layer: fn(bareperf_tracing::CostLayer) -> bareperf_tracing::CostLayer,
) -> &'static Watched {
    let word = watching(automatic().self_cost().slowest(4));
    tracing_subscriber::registry().with(layer(bareperf_tracing::layer())).with(Logged).init();
    word
}

static LOG: Mutex<String> = Mutex::new(String::new());

struct Logged;

impl<S: Subscriber> Layer<S> for Logged {
    fn on_event(&self, event: &tracing::Event<'_>, _: Context<'_, S>) {
        let mut log = LOG.lock().unwrap();
        event.record(&mut |field: &Field, value: &dyn std::fmt::Debug| {
            *log += &format!("{field}={value:?};")
        });
    }
}

fn descend(word: &Watched, depth: u32) {
    let _span = info_span!("recursive span").entered();
    word.write(1);
    if depth > 1 {
        descend(word, depth - 1);
    }
}

tests! {
    fn the_layer_alone_is_the_whole_set_up() {
        tracing_subscriber::registry().with(bareperf_tracing::layer()).init();
        let line = line!() + 1;
        on_a_thread(|| info_span!("one line").in_scope(bareperf_rig::workload::nap));
        let totals = row("one line");
        assert!(totals.calls == 1 && totals.time_histogram().unwrap().min().as_micros() >= 190, "{totals:?}");
        assert_eq!((totals.site.function(), totals.site.file(), totals.site.line()), (module_path!(), file!(), line));
    }

    #[needs(Breakpoints)]
    fn interleaved_futures_each_get_their_own() {
        let word = traced(|layer| layer.tag_field("id"));
        let request = |id: u64| Box::pin(async move { writes(word, &[id; 3]).await }.instrument(info_span!("traced request", id)));
        let mut requests = [1, 2, 4].map(request);
        for _ in 0..3 {
            on_a_thread(|| requests.iter_mut().for_each(|request| (poll(request.as_mut()), word.write(9)).1));
        }
        assert_eq!((row("traced request").calls, row("traced request").unfinished), (0, 3));
        drop(requests);
        assert_eq!((row("traced request").calls, costs("traced request")), (3, [Value::Exact(21); 2]));
        assert!(row("traced request").slowest().all(|call| call.cost.events() == [Value::Exact(3 * call.tag.unwrap())]));
    }

    #[needs(Breakpoints)]
    fn a_span_that_is_entered_twice_counts_once() {
        let word = traced(|layer| layer);
        let span = info_span!("twice");
        let first = span.enter();
        word.write(1);
        let second = span.enter();
        word.write(2);
        drop(first);
        word.write(4);
        drop(second);
        word.write(8);
        drop(span);
        assert_eq!((costs("twice"), row("twice").polls), ([Value::Exact(7); 2], 1));
    }

    #[needs(Breakpoints)]
    fn a_span_on_several_threads_at_once_has_the_work_of_all() {
        let word = traced(|layer| layer);
        let (span, all_inside) = (info_span!("shared span"), Barrier::new(3));
        let inside = |times| span.in_scope(|| (all_inside.wait(), word.write(times), all_inside.wait()));
        std::thread::scope(|threads| [1, 2, 4].into_iter().for_each(|times| _ = threads.spawn(move || inside(times))));
        drop(span);
        assert_eq!((costs("shared span"), row("shared span").polls), ([Value::Exact(7); 2], 3));
    }

    #[needs(Breakpoints)]
    fn spans_that_are_left_out_of_order_each_have_their_own_stretch() {
        let word = traced(|layer| layer);
        let enter = || info_span!("overlapping span").entered();
        let first = enter();
        word.write(1);
        let second = enter();
        word.write(2);
        drop(first);
        word.write(4);
        drop(second);
        let mut calls = Vec::from_iter(row("overlapping span").slowest().map(|call| call.cost.events()[0].exact()));
        calls.sort();
        assert_eq!((calls, costs("overlapping span")[1].status()), (vec![Some(3), Some(6)], bareperf::Status::Partial));
    }

    #[needs(Breakpoints)]
    fn recursion_is_in_the_total_once() {
        let word = traced(|layer| layer);
        descend(word, 40);
        let totals = row("recursive span");
        assert_eq!((totals.calls, totals.recursive_calls, costs("recursive span")), (40, 39, [Value::Exact(40); 2]));
    }

    #[needs(Breakpoints)]
    fn a_field_is_the_key_even_if_it_comes_later_and_has_a_limit() {
        let word = traced(|layer| layer.key_field("route"));
        let serve = |route: &str, times| info_span!("routed", route = Empty).in_scope(|| (word.write(times), Span::current().record("route", route).id()));
        serve("/a \"b\"", 1);
        serve("/a \"b\"", 2);
        info_span!("numbered", route = 404).in_scope(|| word.write(4));
        (0..300).for_each(|route| _ = serve(&route.to_string(), 0));
        assert_eq!(["routed[/a \"b\"]", "numbered[404]"].map(|name| row(name).events()[0]), [3, 4].map(Value::Exact));
        assert_eq!((row("routed[254]").calls, row("routed[other]").calls, row("routed").unfinished), (1, 45, 0));
        Report::take().unwrap().display(Format::Json).to_string().parse::<serde_json::Value>().unwrap();
    }

    #[needs(Breakpoints)]
    fn a_cost_is_logged_when_its_span_closes() {
        let word = traced(|layer| layer.log_on_close());
        let parent = info_span!("logged parent");
        let child = parent.in_scope(|| info_span!("logged child"));
        drop(parent);
        child.in_scope(|| word.write(5));
        drop(child);
        let log = LOG.lock().unwrap();
        let [child, parent] = ["span=logged child;", "span=logged parent;"].map(|span| log.find(span).unwrap());
        assert!(log[child..parent].contains(" in 1 poll (") && log[child..parent].contains(" 5;"), "{log}");
    }

    #[needs(Breakpoints)]
    fn spans_of_two_subscribers_with_one_id_stay_apart() {
        let word = watching(automatic());
        let under_its_own = |make: fn() -> Span| {
            tracing::subscriber::with_default(tracing_subscriber::registry().with(bareperf_tracing::layer()), make)
        };
        let spans = [under_its_own(|| info_span!("of one")), under_its_own(|| info_span!("of another"))];
        assert_eq!(spans[0].id(), spans[1].id());
        spans[0].in_scope(|| (word.write(1), spans[1].in_scope(|| word.write(2))));
        drop(spans);
        assert_eq!(["of one", "of another"].map(|name| row(name).events()[0]), [3, 2].map(Value::Exact));
    }
}
