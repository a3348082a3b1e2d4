//! Everything that can be done with a model.

use crate::engine::{Options, Simulation};
use crate::load::{Diagnostics, Loaded, Settings};
use crate::outcome::{Report, Trace};
use crate::prove::{self, ProveOptions};
use crate::report::{self, Drawing};
use crate::runs::{ByHand, Recording};
use crate::verify;
use std::path::Path;

/// A model that has been parsed and type-checked.
#[derive(Clone, Debug)]
pub struct Model(pub(super) Loaded);

impl Model {
    /// Reads a model (`.act`), or a spec (`.yaml`, `.yml`) without its `runs`: see [`crate::Run`] for those.
    pub fn load(path: impl AsRef<Path>, settings: &Settings) -> Result<Model, Diagnostics> {
        Loaded::read(path.as_ref(), settings).map(Model)
    }

    /// The same, from text. `path` names it in messages and says which kind it is, and its imports are relative to that.
    pub fn parse(path: impl AsRef<Path>, text: &str, settings: &Settings) -> Result<Model, Diagnostics> {
        Loaded::parse(path, text, settings).map(Model)
    }

    /// The files that it was read from, its own first.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.0.files()
    }

    /// What looks wrong before any search.
    pub fn warnings(&self) -> Diagnostics {
        self.0.warnings()
    }

    /// Whether it has no property and nothing can happen in it, as in a file of declarations for others to import.
    pub fn is_inert(&self) -> bool {
        self.0.typed.properties.is_empty() && !self.0.typed.facts.is_active
    }

    /// Explores every interleaving, and judges the properties. It fails only if the model or the options are wrong.
    pub fn check(&self, options: &Options) -> Result<Report, Diagnostics> {
        verify::check(&self.0, options)
    }

    /// Tests every property but `ctl` on random runs, each of at most `max_depth` steps (500 by default). A violation is
    /// shrunk and replayed. Finding none is `unknown`.
    pub fn simulate(&self, options: &Options, simulation: Simulation) -> Result<Report, Diagnostics> {
        verify::simulate(&self.0, options, simulation)
    }

    /// Finds runs that cover the model's code, to drive an implementation with. Each is a row of kind `test`, with its
    /// trace. The row `coverage` holds if all that can be reached is covered, and what is not has a warning.
    pub fn tests(&self, options: &Options) -> Result<Report, Diagnostics> {
        verify::tests(&self.0, options)
    }

    /// Proves the invariants by induction. It fails only if the model or the options are wrong, or there is no solver.
    pub fn prove(&self, options: &ProveOptions) -> Result<Report, Diagnostics> {
        prove::prove(&self.0, options)
    }

    /// The first trace of a recording, as a run of this model, for [`Options::from`]. It fails if a step is not possible.
    pub fn follow(&self, recording: &Recording) -> Result<Trace, Diagnostics> {
        recording.run_of(&self.0)
    }

    /// Begins a run whose steps the caller picks, in the first of the initial states.
    pub fn by_hand(&self) -> Result<ByHand<'_>, Diagnostics> {
        ByHand::new(&self.0)
    }

    /// The model as DOT. A state graph is refused past `options.max_states`, which here is 500 by default.
    pub fn graph(&self, drawing: Drawing, options: &Options) -> Result<String, Diagnostics> {
        report::graph(&self.0, drawing, options)
    }
}
