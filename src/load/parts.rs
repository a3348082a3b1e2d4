//! The parts that ship in the binary. A file of the same name beside the model comes first.

use std::path::{Path, PathBuf};

const PARTS: [(&str, &str); 4] = [
    ("parts/abstract_log.act", include_str!("../../models/parts/abstract_log.act")),
    ("parts/failure_detector.act", include_str!("../../models/parts/failure_detector.act")),
    ("parts/linearizable.act", include_str!("../../models/parts/linearizable.act")),
    ("parts/quorums.act", include_str!("../../models/parts/quorums.act")),
];

/// The name that a part has in messages, and its text.
pub fn find(name: &str) -> Option<(PathBuf, &'static str)> {
    let (name, text) = PARTS.into_iter().find(|(own, _)| Path::new(own) == path_clean::clean(name))?;
    Some((Path::new("<actproof>").join(name), text))
}
