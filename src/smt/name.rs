//! The names of symbols. Two are the same only if they stand for the same thing, whatever the model calls its own.

use super::term::{Sort, Term, Terms};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Name(usize);

/// What a symbol stands for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Origin {
    /// Params share one namespace.
    Param(String),
    Field {
        actor: usize,
        field: usize,
    },
    Channel {
        sender: usize,
        receiver: usize,
    },
    /// How many messages are in flight, from one kind of sender or from all.
    Mail {
        sender: Option<usize>,
        receiver: usize,
    },
    /// How many ticks a channel's oldest message can still wait, and how many pass after the step.
    Slack {
        sender: usize,
        receiver: usize,
    },
    Delay,
    /// These six belong to a sort.
    Census(usize),
    Size(usize),
    Index(usize),
    At(usize),
    Next(usize),
    Prev(usize),
    /// The result of a function that is used by its contract.
    Result(usize),
    Argument {
        function: usize,
        at: usize,
    },
    Card,
    Sum,
    /// One of a family of numbers, told apart by a formula.
    Keyed {
        of: Name,
        body: Term,
        vars: Vec<Term>,
    },
    /// Holds terms together as the formula of a `Keyed`. It is in no script.
    Key,
    AnyMessage,
    Nothing,
    Fresh(usize),
    Part(Name, Part),
}

/// One of the symbols that an unknown value is made of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Part {
    Len,
    At,
    Tag,
    Field {
        tag: usize,
        at: usize,
    },
    /// A channel's messages of one kind.
    Variant(usize),
    /// These three belong to one piece of a set or a map.
    Has(usize),
    Item(usize),
    Value(usize),
}

impl Terms {
    /// The hint only helps whoever reads a script.
    pub fn name(&self, origin: Origin, hint: impl Into<String>) -> Name {
        let mut names = self.names.borrow_mut();
        let entry = names.entry(origin);
        let name = Name(entry.index());
        entry.or_insert_with(|| hint.into());
        name
    }

    /// A name that no symbol has yet.
    pub fn unique(&self, hint: &str) -> Name {
        let number = self.names.borrow().len();
        self.name(Origin::Fresh(number), hint)
    }

    pub fn part(&self, whole: Name, part: Part) -> Name {
        let hint = match part {
            Part::Len => "len",
            Part::At => "at",
            Part::Tag => "tag",
            Part::Field { .. } | Part::Variant(_) => "part",
            Part::Has(_) => "has",
            Part::Item(_) => "item",
            Part::Value(_) => "value",
        };
        self.name(Origin::Part(whole, part), format!("{}.{hint}", self.hint(whole)))
    }

    /// A formula that differs whenever one of the parts does.
    pub fn key(&self, parts: &[Term]) -> Term {
        self.apply(self.name(Origin::Key, "key"), parts, Sort::Bool)
    }

    pub fn hint(&self, name: Name) -> String {
        self.names.borrow()[name.0].clone()
    }

    pub fn origin(&self, name: Name) -> Origin {
        self.names.borrow().get_index(name.0).expect("a name comes from its store").0.clone()
    }
}
