//! Thousands of random graphs through the planner, at run time.

mod execute;
mod random;
mod stand_in;
mod trace;

use crate::support::assert_close;
use execute::Planned;
use random::RandomGraph;
use shapewise::__kernel::gemm::Piecewise;
use shapewise::__plan::graph::{Node, Schedule};
use shapewise::__plan::memory::Settings;
use shapewise::__private::Kind;

const GRAPHS: u64 = 4000;

const PREPARED: (Settings, bool) = (Settings::PREDICTION, true);

/// Each way to run a graph, and whether it is prepared.
fn settings(graph: &RandomGraph) -> [(Settings<'_>, bool); 4] {
    let frozen = Settings { frozen: &graph.frozen, has_input_gradient: false, ..Settings::TRAINING };
    [(Settings::PREDICTION, false), PREPARED, (Settings::TRAINING, false), (frozen, false)]
}

#[test]
fn no_two_live_buffers_overlap() {
    for seed in 0..GRAPHS {
        let graph = RandomGraph::new(seed);
        settings(&graph).into_iter().for_each(|settings| trace::check(&Planned::new(&graph, settings)));
    }
}

#[test]
fn a_plan_gives_what_one_without_rewrites_or_shared_memory_gives() {
    for seed in 0..GRAPHS {
        let graph = RandomGraph::new(seed);
        for settings in settings(&graph) {
            let plain = Planned::new(&graph, (Settings { reuses: false, ..settings.0 }, false));
            for (part, (actual, expected)) in Planned::new(&graph, settings).run().iter().zip(plain.run()).enumerate() {
                // A bias before a batch norm has no gradient but its rounding, so the scale is at least 1.
                let [actual, expected] = [actual, &expected].map(|values| [values, &[1.0][..]].concat());
                assert_close(&format!("graph {seed}, part {part}"), &actual, &expected, 1e-9);
            }
        }
    }
}

#[test]
fn the_random_graphs_meet_every_rewrite() {
    let graphs: Vec<_> = (0..GRAPHS).map(RandomGraph::new).collect();
    let plans = [(Settings::TRAINING, false), PREPARED]
        .map(|settings| graphs.iter().flat_map(|graph| Planned::new(graph, settings).nodes).collect::<Vec<_>>());
    let rewrites: [fn(&Node) -> bool; 12] = [
        |node| node.applies_relu,
        |node| node.schedule == Schedule::Moved,
        |node| (node.applies_relu || node.schedule == Schedule::Moved) && node.output.is_some(),
        |node| node.sparse_len > 0,
        |node| node.fusion.is_some_and(|it| it.pool.is_some() && it.activation != Piecewise::Identity),
        |node| node.schedule == Schedule::Never && node.then.is_some(),
        |node| node.fusion.is_some_and(|it| it.norm.is_some()),
        |node| node.fusion.is_some_and(|it| it.adds_skip),
        |node| node.fusion.is_some_and(|it| it.untransposed.is_some()),
        |node| {
            node.output.is_some()
                && node
                    .fusion
                    .is_some_and(|it| it.norm.is_some() || it.adds_skip || it.activation != Piecewise::Identity)
        },
        |node| matches!(node.kind, Kind::Scale),
        |node| node.form.has_logits(),
    ];
    let counts = rewrites.map(|is_met| plans.each_ref().map(|nodes| nodes.iter().filter(|node| is_met(node)).count()));
    assert!(counts.iter().all(|&[training, prepared]| training.max(prepared) >= 20), "{counts:?}");
}
