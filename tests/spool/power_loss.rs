use crate::model::World;

#[test]
fn seeded_schedules_of_crashes_and_faults_keep_every_promise() {
    let schedules = std::env::var("SPOOL_SCHEDULES").map_or(300, |count| count.parse().unwrap());
    let deaths: usize = (0..schedules)
        .map(|seed| World::new(seed, true).run().unwrap_or_else(|broken| panic!("seed {seed}: {broken}")))
        .sum();
    println!("{schedules} schedules, {deaths} crashes");
    assert!(deaths as u64 > schedules);
}

#[test]
fn a_crash_at_every_single_step_keeps_every_promise() {
    let survives_until = (1..).find(|step| {
        let world = World::new(7, false);
        world.disk.state().dies_in = Some(*step);
        world.run().unwrap_or_else(|broken| panic!("step {step}: {broken}")) == 0
    });
    assert!(survives_until > Some(150), "{survives_until:?}");
}

#[test]
fn the_schedules_notice_when_any_kind_of_fsync_is_removed() {
    for ending in [".events", ".cursor", ".letters", ".rewrite", ".keys", "/"] {
        let is_noticed = (0..2000).any(|seed| {
            let world = World::new(seed, true);
            world.disk.state().ignored_sync = Some(ending);
            world.run().is_err()
        });
        assert!(is_noticed, "nothing depends on syncing {ending}");
    }
}
