//! Small random models from a typed grammar. Between them they use every construct, with params wherever one can stand.
//!
//! In a template, `$x` is a random expression of the type `x`, `@name` is a field or another renamed word, and `#` is a
//! new binder. The types are `i`nt, `b`ool, `n`ode, `s`et of int, `g`roup of nodes, se`q`, `m`ap, `o`ption, `r`ecord,
//! `e`num and message (`p`ayload). `$S` is a statement.

use fastrand::Rng;
use itertools::Itertools;

/// The params that stand for any value.
pub const OPEN: [&str; 4] = ["N", "K", "Flag", "Mode"];

/// The encoder's own words. Each model calls its fields by them.
const WORDS: [&str; 24] = [
    "next", "prev", "at", "size", "count", "len", "tag", "has", "has0", "item", "item0", "value", "value0", "first",
    "sender", "position", "taken", "card", "mail", "best", "entry", "nothing", "term", "ends",
];

/// Each field's role, its declaration after the name, and its type's letter.
const FIELDS: [(&str, &str, char); 12] = [
    ("int", ": int = K", 'i'),
    ("slot", ": Slot = 0", 'i'),
    ("bool", " = Flag", 'b'),
    ("node", ": Node = self.next()", 'n'),
    ("set", ": Set<int> = {0, K}", 's'),
    ("group", ": Set<Node> = others", 'g'),
    ("seq", ": Seq<int> = [1, K]", 'q'),
    ("map", ": Map<Node, int> = {k: k.index for k in Node}", 'm'),
    ("option", ": Option<int> = None", 'o'),
    ("record", " = Record(K, {})", 'r'),
    ("enum", ": Op = Read", 'e'),
    ("own", ": int = any 0..=K", 'i'),
];

const FUNCTIONS: [(&str, &str); 8] = [
    ("either(", "fn either<T>(c: bool, a: T, b: T) -> T = if c { a } else { b }"),
    ("tell(", "fn tell(a: int) { if a != K { send Data(a) to Hub } }"),
    ("twice(", "fn twice(a: nat) -> int requires a != Lim + 2 = a + a"),
    ("down(", "fn down(a: int) -> nat ensures result <= K decreases a = if a <= 0 { K } else { down(a - 1) }"),
    ("spin(", "fn spin(a: int) -> nat ensures result < a + 1 = if a >= 0 { 0 } else { spin(a - 1) }"),
    (
        "upto(",
        "fn upto(a: int) -> int ensures result >= a { var c = 0; while c < a invariant c >= 0 { c += 1 }; return c }",
    ),
    ("any_in(", "fn any_in(a: Set<int>) -> bool { for c in a { if c == K { assert Flag } }; return K in a }"),
    (
        "hired(",
        "fn hired() -> bool ensures result == (exists c in Worker: true) { for c in 0..1 { }; return Worker.len() > 0 }",
    ),
];

pub fn values(rng: &mut Rng) -> Vec<(String, String)> {
    let values = [
        rng.usize(1..5).to_string(),
        rng.usize(0..4).to_string(),
        rng.bool().to_string(),
        ["Slow", "Fast"][rng.usize(..2)].into(),
    ];
    OPEN.map(String::from).into_iter().zip(values).collect()
}

pub fn model(rng: &mut Rng) -> String {
    let mut words = WORDS;
    rng.shuffle(&mut words);
    let mut fields = FIELDS.to_vec();
    fields.retain(|_| rng.usize(..5) < 2);
    let has_worker = rng.usize(..4) == 0;
    let has_timers = rng.usize(..3) == 0;
    let mut generator =
        Generator { rng, fields, has_worker, has_timers, owner: "", scope: Vec::new(), binders: 0, may_choose: false };
    let mut text = generator.model();
    let used = FUNCTIONS.iter().filter(|(call, _)| text.contains(call)).map(|(_, function)| function).join("\n");
    text += &used;
    let roles = FIELDS.iter().map(|field| field.0).chain(["left", "right", "load", "state"]);
    roles.zip(words).fold(text, |text, (role, word)| text.replace(&format!("@{role}"), word))
}

struct Generator<'r> {
    rng: &'r mut Rng,
    fields: Vec<(&'static str, &'static str, char)>,
    has_worker: bool,
    has_timers: bool,
    /// What stands before a field: nothing in a step, and an instance in a property.
    owner: &'static str,
    /// The local names, with their types.
    scope: Vec<(String, char)>,
    binders: usize,
    may_choose: bool,
}

impl Generator<'_> {
    fn pick<'a>(&mut self, choices: &[&'a str]) -> &'a str {
        choices[self.rng.usize(..choices.len())]
    }

    fn maybe<'a>(&mut self, one_in: usize, text: &'a str) -> &'a str {
        if self.rng.usize(..one_in) == 0 { text } else { "" }
    }

    /// Fills a template in. `#x` binds a new name of the type `x` for all that follows it, and `#` is the last one bound.
    fn fill(&mut self, template: &str, depth: usize) -> String {
        let outer = self.scope.len();
        let mut text = String::new();
        let mut chars = template.chars().peekable();
        let mut pending = None;
        while let Some(char) = chars.next() {
            match char {
                '$' => {
                    let depth = self.rng.usize(..=depth);
                    let ty = chars.next().unwrap();
                    text += &if ty == 'S' { self.statement(depth) } else { self.expression(ty, depth) };
                }
                '#' => {
                    if let Some(ty) = chars.next_if(char::is_ascii_lowercase) {
                        self.binders += 1;
                        pending = Some((format!("x{}", self.binders), ty));
                    }
                    text += &pending.as_ref().unwrap().0;
                }
                // From here on, the last name is visible.
                '^' => self.scope.extend(pending.clone()),
                _ => text.push(char),
            }
        }
        self.scope.truncate(outer);
        text
    }

    fn leaf(&mut self, ty: char) -> String {
        let fields =
            self.fields.iter().filter(|field| field.2 == ty).map(|field| format!("{}@{}", self.owner, field.0));
        let names =
            self.scope.iter().filter(|name| name.1 == ty).map(|name| name.0.clone()).chain(fields).collect_vec();
        let this = if self.owner.is_empty() { "self" } else { "me" };
        if ty == 'i' && self.has_timers && self.rng.usize(..5) == 0 {
            let timer = self.pick(&["alarm", "lease"]);
            return format!("{}{timer}.left()", self.owner);
        }
        let constants: &[&str] = match ty {
            'i' => &["0", "1", "2", "-1", "K", "N", "Lim", "Quorum"],
            'b' => &["true", "Flag", "Yes", "Mode == Fast"],
            'n' => &[this, this, "Node[0]"],
            's' => &["{1, 2}", "(0..K)", "Slot", "Evens"],
            'g' => &["Node", "{Node[0]}"],
            'q' => &["[2, 0, 2]", "[K]"],
            'm' => &["{Node[0]: K}"],
            'o' => &["Some(K)", "[1].get(K)"],
            'r' => &["Record(1, {2})"],
            'e' => &["Read", "Write(K)"],
            _ => &["Ping", "Pong", "Special"],
        };
        match self.rng.choice(&names).filter(|_| self.rng.usize(..4) > 0) {
            Some(name) => name.clone(),
            None => self.pick(constants).into(),
        }
    }

    fn expression(&mut self, ty: char, depth: usize) -> String {
        let Some(depth) = depth.checked_sub(1) else { return format!("({})", self.leaf(ty)) };
        #[rustfmt::skip]
        let forms: &[&str] = match ty {
            'i' => &[
                "$i + $i", "$i - $i", "2 * $i", "$i / $i", "$i % Lim", "abs($i)", "min($i, $i)", "max($i, $i)", "$s.len()",
                "$g.len()", "$q.len()", "$m.len()", "$q[$i]", "$m[$n]", "$s.min()", "$q.max()", "$q.first()", "$q.last()",
                "$o.unwrap()", "$o.unwrap_or($i)", "if $b { $i } else { $i }", "count(#i in $s^: $b)", "count(#n in $g^: $b)",
                "count(#i in $q^: # > $i)", "sum(#i in $q^: $i)", "sum(#n in $g^: $i)", "($i, $b).0", "$r.@left", "$n.index",
                "match $o { Some(Lim) => 7, None => $i, Some(#i)^ if $b => #, _ => 0 }", "twice($i)", "down($i)", "spin($i)",
                "upto($i)", "match $e { Read => $i, Write(#i)^ => $i }", "any $s", "any Slot", "any $i..$i",
                "either($b, $i, $i)", "let #i = $i^; $i", "max(#n in $g^: $i)",
            ],
            'b' => &[
                "!$b", "$b && $b", "$b || $b", "$b ==> $b", "$b <==> $b", "$i < $i", "$i >= $i", "$i == $i", "$n == $n",
                "$n < $n", "$s == $s", "$q == $q", "$m == $m", "$r == $r", "$o < $o", "$q < $q", "$e <= $e", "$i in $s",
                "$n in $g", "$i !in $q", "$n in $m", "$g.is_subset($g)", "$q.is_prefix($q)", "$g.is_empty()",
                "forall #i in $q^: $b", "exists #i in $s^: $b", "forall #n in $g^: $b", "exists #n in $m^: $b",
                "$o is Some(1 | Lim)", "$i is Quorum", "$p is Special", "$e is Write(#i)^ && $b", "any_in($s)",
                "count(#n in $g^: $b) < Quorum", "count(#i in $s^: $b) <= K", "count(#n in $g) <= 1", "$s.len() == K",
                "$g.len() < Lim", "any bool", "[[#i - y# for y# in $q] for # in $q] == [$q, $q]",
            ],
            'n' => &["$n.next()", "$n.prev()", "Node[$i]", "$g.max()", "if $b { $n } else { $n }", "any $g"],
            's' => &[
                "{$i, $i}", "$s + $s", "$s - $s", "$s & $s", "$i..=$i", "$q.to_set()", "$m.values()", "$r.@right",
                "{#i % 2 for # in $s^ if $b}", "{#n.index for # in $g}", "any subsets($s)",
            ],
            'g' => &["{$n}", "$g + $g", "$g - $g", "$m.keys()", "{#n for # in $g^ if $b}", "{#n.next() for # in $g}"],
            'q' => &[
                "[$i, $i]", "$q + $q", "$q[$i..]", "$q[..$i]", "[#i + 1 for # in $q if Yes]", "[#i * 2 for # in $q^ if $b]",
                "[#i + $i for # in $q]", "[$i for _ in 0..2]", "if $b { $q } else { $q }", "[[y#i - # for y# in $q].first() for # in $q]",
            ],
            'm' => &["{$n: $i, $n: $i}", "$m + $m", "$m - $g", "{#n: $i for # in $g}", "{#n.next(): #.index for # in $m}"],
            'o' => &["Some($i)", "$q.get($i)", "$m.get($n)"],
            'r' => &["Record($i, $s)", "Record(@right: $s, @left: $i)"],
            'e' => &["Write($i)", "if $b { $e } else { Read }"],
            _ => &["Data($i)", "Data($i)", "if $b { $p } else { $p }", "Group($g)"],
        };
        let forms = forms.iter().filter(|form| self.may_choose || !form.starts_with("any ")).copied().collect_vec();
        let form = self.pick(&forms);
        format!("({})", self.fill(form, depth))
    }

    fn statement(&mut self, depth: usize) -> String {
        if !self.fields.is_empty() && self.rng.bool() {
            let (role, _, ty) = self.fields[self.rng.usize(..self.fields.len())];
            let part = match role {
                "own" => return "assume true".into(),
                "map" => "[$n] = $i",
                "seq" => "[$i] += $i",
                "record" => ".@left = $i",
                "int" | "slot" => " += $i",
                "set" => " -= $s",
                _ => "",
            };
            let rest = if part.is_empty() || self.rng.bool() { format!(" = ${ty}") } else { part.into() };
            return self.fill(&format!("@{role}{rest}"), 2);
        }
        if self.has_timers && self.rng.usize(..3) == 0 {
            let form = self.pick(&[
                "alarm.start($i)",
                "alarm.start(0)",
                "alarm.start(1)",
                "lease.start($i)",
                "alarm.cancel()",
            ]);
            return self.fill(form, 1);
        }
        #[rustfmt::skip]
        let simple = [
            "tell($i)",
            "send $p to $n", "send $p to $n", "send $p to $g", "send $p to Hub", "send Data($i) to others", "assert $b",
            "assume $b", "emit Data($i)", "become Busy($i)", "become Calm", "if $b { stop }", "if $b { return }", "help($i)",
            if self.has_worker { "let #x = spawn Worker(self, $i); send $p to #" } else { "assume $i != K" },
        ];
        #[rustfmt::skip]
        let nested = [
            "if $b { $S } else { $S }", "$S; $S", "match $p { Special => { $S }, Data(#i)^ if $b => { $S }, _ => { } }",
            "for #n in $g^ { $S }", "for #i in $q^ { $S }", "for #i in 0..K^ { $S }", "for #n in Node { send Data($i) to # }",
            "var #i = $i; while # > 0 { # -= K }^; $S", "var #i = 0; while # < 2 invariant # <= Lim decreases 3 - # { # += 1; ^$S }",
            "for _ in $s { var #i = $i; while # > 0 { # -= K } }", "let Some(#i) = $o^; $S", "var #i = 0; for _ in $g { # += 1 }^; $S",
        ];
        let form = self.pick(if depth == 0 { &simple[..] } else { &nested });
        self.fill(form, depth.saturating_sub(1).max(usize::from(depth == 0)))
    }

    /// A guard and a block, with some names in scope.
    fn rule(&mut self, head: &str, names: &[(&str, char)]) -> String {
        self.scope.extend(names.iter().map(|&(name, ty)| (name.into(), ty)));
        self.may_choose = false;
        let is_hook = ["init", "on crash", "on restart", "fn"].iter().any(|hook| head.starts_with(hook));
        let guard = if is_hook { "" } else { self.maybe(2, " when $b") };
        let contract = if is_hook { "" } else { self.maybe(8, " requires $b ensures $b || old($b)") };
        let head = self.fill(&format!("{head}{guard}{contract}"), 2);
        self.may_choose = true;
        let mut block = self.fill("$S", 2);
        if head.starts_with("fn") {
            block = block.replace("help(", "assume 9 > (");
        }
        self.scope.clear();
        format!("  {head} {{ {block} }}\n")
    }

    fn node(&mut self) -> String {
        let mut text = String::new();
        for (role, declaration, _) in self.fields.clone() {
            let storage = if role == "own" { "let" } else { self.pick(&["var", "var", "durable var"]) };
            text += &format!("  {storage} @{role}{declaration}\n");
        }
        for hook in ["init", "on crash", "on restart"] {
            if self.rng.usize(..3) == 0 {
                text += &self.rule(hook, &[]);
            }
        }
        text += &self.rule("fn help(h: int)", &[("h", 'i')]);
        if self.has_timers {
            text += &format!("  timer alarm\n  timer lease\n{}", self.rule("on timeout alarm", &[]));
        }
        text += &format!("  behavior Calm {{\n{}", self.rule("action go", &[]));
        if self.has_timers && self.rng.bool() {
            text += &self.rule("on timeout alarm", &[]);
        }
        text += self.pick(&["", "", "  defer Special\n", "  defer Data(v) when v == K\n"]);
        text += &format!("{}  }}\n", self.rule("on Data(v) from from_node: Node", &[("v", 'i'), ("from_node", 'n')]));
        text += "  behavior Busy(@state: int) {\n  fair action count_up when @state < Lim { @state += 1 }\n";
        text += &format!("{}  }}\n", self.rule("on Special", &[("@state", 'i')]));
        let (head, names) =
            [("action pick(v in $s)", ("v", 'i')), ("action pick(v in $g)", ("v", 'n'))][self.rng.usize(..2)];
        self.may_choose = false;
        let head = self.fill(head, 1);
        text += &self.rule(&head, &[names]);
        let head = self.pick(&["on Data(Lim)", "on Ping | Pong", "on Group(v)"]);
        text += &self.rule(head, if head.contains("(v)") { &[("v", 'g')] } else { &[] });
        text + self.pick(&["  ignore Ping, Pong, Data, Group\n", "  ignore Ping, Data\n"])
    }

    fn condition(&mut self) -> String {
        #[rustfmt::skip]
        let forms = [
            "$b", "$b", "$b", "me is Busy(#i)^ ==> $b", "me.alive || $b", "me.inbox.len() <= $i", "Ping in me.inbox",
            "$i == count(Data(#i) in me.inbox^: $b)", "count(Special in me.inbox_from($n)) < Quorum", "Hub.inbox.is_empty()",
            "forall Data(#i) in Hub.inbox^: $b", "count(Ping in Hub.inbox) + Hub.@load > $i", "Watch.@load <= $i",
            "me.reaches($n)",
            if self.has_worker { "hired() || Worker[0].@load == $i" } else { "count(Busy in Node) != $i" },
            if self.has_worker { "forall w in Worker: w.boss == me ==> w.inbox.len() < $i" } else { "$b" },
        ];
        let form = self.pick(&forms);
        self.fill(form, 2)
    }

    /// What follows the order in a `network` line.
    fn link(&mut self) -> String {
        let loss = self.pick(&["", "", "", " lossy", " lossy", " lossy at most K"]);
        let copies = self.pick(&["", "", "", " duplicating", " duplicating", " within K"]);
        [loss, copies, self.maybe(4, " capacity Lim")].concat()
    }

    fn model(&mut self) -> String {
        let order = self.pick(&["fifo", "mailbox", "unordered", "unordered"]);
        let options = self.link();
        let mut text = format!(
            "param N: int = 2 where N >= 1\nparam K: int = 1 where K >= 0\nparam Flag: bool = false\nparam Mode: Speed = Slow
param Quorum: int = N / 2 + 1\nconst Lim = K + 1\nconst Yes = !Flag\nconst Evens = {{2 * c for c in 0..Lim}}
const Special = match Mode {{ Slow => Ping, Fast => Pong }}\ntype Slot = 0..=Lim\nenum Speed {{ Slow, Fast }}
enum Op {{ Read, Write(@left: int) }}\nstruct Record {{ @left: int, @right: Set<int> }}\nopaque Token[Lim]
message Ping\n{}message Pong\nmessage Data(@left: int)\nmessage Group(@right: Set<Node>)\nnetwork {order}{options}\n",
            self.maybe(3, "reliable ")
        );
        if self.rng.usize(..3) == 0 {
            let (order, ends) =
                (self.pick(&["fifo", "unordered"]), self.pick(&["from Hub", "to Hub", "from Node to Node"]));
            text += &format!("network {order}{} {ends}\n", self.link());
        }
        let crash = self.pick(&["crash Node at most K\n", "crash Node at most K at once\n", "crash Node\n"]);
        text += self.maybe(3, crash);
        let restart = self.pick(&["restart Node at most Lim\n", "restart Node\n"]);
        text += self.maybe(4, restart);
        let partition = self.pick(&["partition Node at most K\n", "partition Node at most Lim lossy heals\n"]);
        text += self.maybe(4, partition);
        text += &format!("actor Node[N] {{\n{}}}\n", self.node());
        let start = self.pick(&[
            "",
            "init { send Ping to Node }",
            "init { send Ping to Node[0]; if Flag { send Ping to Node[0] } }",
        ]);
        let token = self.maybe(4, "var token: Option<Token> = None\n  action take { token = Some(any Token) }");
        text += &format!(
            "actor Hub {{\n  var @load = 0\n  {token}\n  {start}\n  on Data(v) from s: Node {{ @load = v; send Special to s }}
  ignore Ping, Pong, Data, Group\n}}\nmonitor Watch {{ var @load = 0; on Data(v) when v != Lim {{ @load += v; assert @load != 3 }} }}\n"
        );
        if self.has_worker {
            let start = self.pick(&["", "init { send Data(@load) to boss }", "init { if @load == K { stop } }"]);
            text += &format!(
                "actor Worker[at most Lim](boss: Node, job: int) {{\n  var @load = job\n  {start}
  on Data(v) {{ @load = v + index }}\n  on Ping {{ stop }}\n  ignore Pong, Group\n}}\nlaw staffed: count(w in Worker) == K + 1\n"
            );
        }
        self.may_choose = false;
        self.owner = "me.";
        if self.rng.usize(..4) == 0 {
            text += &format!("initially exists me in Node: {}\n", self.condition());
        }
        if self.rng.usize(..5) == 0 {
            text += &format!("assume exists me in Node: {}\n", self.condition());
        }
        if self.rng.usize(..4) == 0 {
            let level = self.pick(&["Hub.@load", "Watch.@load - Hub.@load", "count(Busy in Node)"]);
            text +=
                &format!("refines levels: \"tests/common/level.act\" (Rise = Lim, Fall = K) {{ level = {level} }}\n");
        }
        for name in ["one", "two"] {
            text +=
                &format!("invariant {name}: {} me in Node: {}\n", self.pick(&["forall", "exists"]), self.condition());
        }
        text + &format!("step three: forall me in Node: old({}) ==> {}\n", self.condition(), self.condition())
    }
}
