//! Tries a model on several networks: `cargo run --example networks -- models/counter.act`.

use actproof::{Diagnostics, Model, Options, Settings, Verdict};

fn main() -> Result<(), Diagnostics> {
    let path = std::env::args().nth(1).unwrap_or("models/counter.act".into());
    for network in ["fifo", "unordered", "fifo lossy", "fifo duplicating"] {
        let model = Model::load(&path, &Settings { network: Some(network.into()), ..Settings::default() })?;
        let report = model.check(&Options { max_states: Some(1_000_000), ..Options::default() })?;
        let Some(broken) = report.properties.iter().find(|property| property.verdict == Verdict::Violated) else {
            println!("{network}: no violation found");
            continue;
        };
        println!("{network}: {} is violated", broken.name);
        for step in broken.trace.iter().flat_map(|trace| &trace.steps) {
            println!("    {}", step.headline());
        }
    }
    Ok(())
}
