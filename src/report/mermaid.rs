//! A trace as a Mermaid sequence diagram.

use super::diagram::{Diagram, has_lane};
use crate::describe;
use crate::model::Style;
use crate::outcome::Trace;
use crate::semantics::StepKind;
use itertools::Itertools;

/// Mermaid gives a meaning to most punctuation, and reads `#59;` as character 59.
fn escaped(text: &str) -> String {
    let is_safe = |c: char| c.is_alphanumeric() || " _,.()[]=-".contains(c);
    text.chars().map(|c| if is_safe(c) { c.to_string() } else { format!("#{};", u32::from(c)) }).collect()
}

impl Trace {
    /// The trace as a Mermaid sequence diagram. Its arrows are level, so each stands where its message arrives.
    pub fn mermaid(&self) -> String {
        let mut lines = vec!["sequenceDiagram".to_owned()];
        let Some((model, run)) = self.origin.as_deref() else { return "sequenceDiagram\n".into() };
        let diagram = Diagram::of(model, run, 0);
        let last = run.last();
        let is_shown = |&instance: &usize| last.is_some_and(|last| has_lane(model, last, instance));
        let lanes = (0..model.typed.instances.len()).filter(is_shown).collect_vec();
        lines.extend(
            lanes.iter().map(|&lane| format!("participant a{lane} as {}", escaped(&model.typed.instance_name(lane)))),
        );
        let everyone =
            [lanes.first(), lanes.last()].into_iter().flatten().dedup().map(|lane| format!("a{lane}")).join(",");
        let mut lost = diagram.flights.iter().filter_map(|flight| Some((flight.lost?, flight))).into_group_map();
        for (transition, row) in run.steps.iter().zip(1..) {
            let step = describe::readable_step(self, row - 1);
            lines.extend((self.loop_start == Some(row - 1)).then(|| "loop for ever".into()));
            let Some(label) = transition.as_ref().map(|transition| &transition.label) else {
                lines.push(format!("Note over {everyone}: {row}. {}", step.headline()));
                continue;
            };
            let changes = step.changes.iter().map(|(name, value)| escaped(&format!("{name} = {value}")));
            let mut note = changes.collect_vec();
            match (&label.mail, label.kind) {
                (Some(_), StepKind::Drop) => {}
                (Some(mail), kind) => {
                    let arrow = if kind == StepKind::Duplicate { "-->>" } else { "->>" };
                    lines.push(format!(
                        "a{}{arrow}a{}: {row}. {}",
                        mail.sender,
                        mail.receiver,
                        escaped(&describe::message_text(Style::Readable, model, &mail.message))
                    ));
                }
                (None, _) => note.insert(0, format!("{row}. {}", escaped(&step.brief()))),
            }
            let place = if label.kind.is_global() { everyone.clone() } else { format!("a{}", label.instance) };
            lines.extend((!note.is_empty()).then(|| format!("Note over {place}: {}", note.join("<br>"))));
            lines.extend(lost.remove(&row).into_iter().flatten().map(|flight| {
                format!("a{}--xa{}: {row}. {} is lost", flight.from, flight.to, escaped(&flight.message))
            }));
        }
        lines.extend(self.loop_start.map(|_| "end".into()));
        lines.extend(
            self.explanation
                .iter()
                .take(usize::from(!lanes.is_empty()))
                .map(|note| format!("Note over {everyone}: {}", escaped(&note.text))),
        );
        lines.join("\n  ") + "\n"
    }
}
