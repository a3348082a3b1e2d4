//! Small random models that between them use every feature of the language that a reduction must mind.

use fastrand::Rng;

struct Generator {
    rng: Rng,
    nodes: usize,
    has_hub: bool,
    has_worker: bool,
    has_monitor: bool,
    has_value: bool,
    is_ring: bool,
    has_behaviors: bool,
    order: &'static str,
    world: World,
}

/// Which of the features that say what the world does a model has. Each is rare enough to be met alone.
#[derive(Clone, Copy, Default)]
struct World {
    has_links: bool,
    has_budget: bool,
    has_endless_faults: bool,
    has_partition: bool,
    has_timers: bool,
    has_deadline: bool,
    has_assumption: bool,
    has_refinement: bool,
    has_sugar: bool,
}

pub fn model(seed: u64) -> String {
    generate(seed, World::default())
}

/// It is to be read from the package's folder, where it finds its spec.
pub fn model_in_a_world(seed: u64) -> String {
    let mut rng = Rng::with_seed(!seed);
    let mut has = || rng.usize(..4) == 0;
    let world = World {
        has_links: has(),
        has_budget: has(),
        has_endless_faults: has(),
        has_partition: has(),
        has_timers: has(),
        has_deadline: has(),
        has_assumption: has(),
        has_refinement: has(),
        has_sugar: has(),
    };
    generate(seed, world)
}

fn generate(seed: u64, world: World) -> String {
    let mut rng = Rng::with_seed(seed);
    let mut one_in = |count| rng.usize(..count) == 0;
    let (has_hub, has_worker, has_monitor, has_value, is_ring, has_behaviors) =
        (!one_in(3), one_in(8), one_in(5), one_in(8), one_in(4), one_in(3));
    let (nodes, order) =
        (2 + usize::from(one_in(4)), ["fifo", "fifo", "mailbox", "unordered", "unordered"][rng.usize(..5)]);
    Generator { rng, nodes, has_hub, has_worker, has_monitor, has_value, is_ring, has_behaviors, order, world }.model()
}

impl Generator {
    fn one_in(&mut self, count: usize) -> bool {
        self.rng.usize(..count) == 0
    }

    fn maybe(&mut self, count: usize, text: impl Into<String>) -> String {
        if self.one_in(count) { text.into() } else { String::new() }
    }

    /// One of the choices that apply.
    fn pick(&mut self, choices: &[(bool, &str)]) -> String {
        let choices: Vec<&str> = choices.iter().filter(|choice| choice.0).map(|choice| choice.1).collect();
        self.any(&choices)
    }

    fn any(&mut self, choices: &[&str]) -> String {
        choices[self.rng.usize(..choices.len())].into()
    }

    /// What follows the order in a `network` line.
    fn link(&mut self) -> String {
        let (mut lossy, mut duplicating) = (self.maybe(4, " lossy"), self.maybe(5, " duplicating"));
        let capacity = [self.rng.usize(1..3)].map(|size| self.maybe(5, format!(" capacity {size}"))).concat();
        if self.world.has_budget && !self.one_in(3) {
            lossy = self.any(&[" lossy at most 1", " lossy at most 1", " lossy at most 2"]);
        }
        if self.world.has_deadline && !self.one_in(3) {
            duplicating = self.any(&[" within 0", " within 1", " within 1", " within 2"]);
        }
        format!("{lossy}{duplicating}{capacity}")
    }

    fn surroundings(&mut self) -> String {
        let world = self.world;
        let mut text = String::new();
        for (ends, needs_hub) in
            [("to Node", false), ("from Node to Node", false), ("from Hub", true), ("to Hub", true)]
        {
            if world.has_links && (self.has_hub || !needs_hub) && self.one_in(2) {
                let order = self.pick(&[(true, "fifo"), (true, "unordered"), (!ends.contains("from"), "mailbox")]);
                text += &format!("network {order}{} {ends}\n", self.link());
            }
        }
        if world.has_endless_faults {
            text += &self.any(&[
                "crash Node at most 1 at once\nrestart Node\n",
                "crash Node at most 1 at once\nrestart Node at most 1\n",
                "crash Node\n",
                "restart Node\n",
            ]);
        }
        if world.has_partition {
            let most = self.any(&["1", "1", "2"]);
            text += &format!("partition Node at most {most}{}{}\n", self.maybe(2, " lossy"), self.maybe(2, " heals"));
        }
        for _ in 0..if world.has_assumption { self.rng.usize(1..3) } else { 0 } {
            let condition = [self.condition(), self.condition()].join(" || ");
            text += &format!(
                "assume {}\n",
                self.any(&[
                    "forall n in Node: n.x != 2",
                    "forall n in Node: !n.y || n.x != 1",
                    "forall n in Node: 2 / (2 - n.x) > 0",
                    "forall n, m in Node: n.x - m.x <= 1",
                    "count(n in Node: n.y) <= 1",
                    &condition,
                ])
            );
        }
        if world.has_refinement {
            let level = self.any(&[
                "sum(n in Node: n.x)",
                "count(n in Node: n.y)",
                "max(n in Node: n.x)",
                "count(n in Node: !n.inbox.is_empty())",
            ]);
            let params = self.any(&["", "(Rise = 2, Fall = 2)", "(Fall = 1)"]);
            text += &format!("refines levels: \"tests/common/level.act\" {params} {{ level = {level} }}\n");
        }
        if world.has_sugar {
            text += "fn tell(m: Message) { send m to (any Node) }\nfn either<T>(c: bool, a: T, b: T) -> T = if c { a } else { b }\n";
        }
        text
    }

    fn model(&mut self) -> String {
        let link = self.link();
        let mut text = format!(
            "network {}{link}\nmessage A\nmessage B(v: int)\n{}message C\n",
            { self.order },
            self.maybe(2, "reliable ")
        );
        text += &self.surroundings();
        text += &self.maybe(3, "allow deadlock\n");
        text += if self.has_value { "opaque Value[2]\nmessage D(w: Value)\n" } else { "" };
        let (victim, faults) = (self.pick(&[(true, "Node"), (self.has_hub, "Hub")]), self.rng.usize(..12));
        text += &if faults < 3 { format!("crash {victim} at most 1\n") } else { String::new() };
        text += &if (2..4).contains(&faults) { format!("restart {victim} at most 1\n") } else { String::new() };
        text += &format!("actor Node[{}] {{\n{}}}\n", { self.nodes }, self.members(true));
        if self.has_hub {
            text += &format!("actor Hub {{\n{}}}\n", self.members(false));
        }
        if self.has_worker {
            let start = self.any(&[
                "",
                "init { send A to boss }",
                "fair action work when !done { done = true; send B(1) to boss }",
            ]);
            text += &format!(
                "actor Worker[at most 1](boss: Node) {{\n  var done = false\n  {start}\n  on A {{ done = true; stop }}\n}}\n"
            );
        }
        if self.has_monitor {
            text += &format!(
                "monitor Watch {{ var last = 0; on B(v) {{ {} last = v }} }}\n",
                self.maybe(5, "assert v + last < 4;")
            );
        }
        let bound = self.pick(&[
            (true, "forall n in Node: n.x < 2"),
            (true, "count(n in Node: n.y) < 2"),
            (true, "forall n in Node: n.inbox.len() < 2"),
            (self.has_hub, "Hub.x != 2"),
        ]);
        text += &self.maybe(7, format!("bound {bound}\n"));
        (0..self.rng.usize(1..3)).fold(text, |text, number| text + &self.property(number))
    }

    fn members(&mut self, is_node: bool) -> String {
        let mut text = format!(
            "  var x: int = 0\n  {}var y = {}\n",
            self.maybe(4, "durable "),
            if self.one_in(12) { "any bool" } else { "false" }
        );
        text += &format!(
            "  durable var fuel = {}\n  var peer: Option<Node> = None\n  var past: Set<int> = {{}}\n",
            1 + usize::from(self.nodes == 2 && self.one_in(3))
        );
        text += if self.has_value { "  var held: Option<Value> = None\n" } else { "" };
        text += if self.world.has_timers { "  timer t\n" } else { "" };
        for hook in ["init", "on crash", "on restart"] {
            let body = self.body(is_node, &[]);
            text += &self.maybe(4, format!("  {hook} {{ {body} }}\n"));
        }
        if self.has_behaviors {
            let (first, second) = (self.rules(is_node, "p"), self.rules(is_node, "q"));
            text +=
                &format!("  behavior P {{\n{first}  }}\n  {}behavior Q {{\n{second}  }}\n", self.maybe(3, "waiting "));
        } else {
            text += &(self.rules(is_node, "a") + &self.rules(is_node, "b"));
        }
        text += if self.has_value { "  on D(w) { held = Some(w) }\n" } else { "" };
        text + if self.one_in(12) { "  ignore B, C\n" } else { "  ignore A, B, C\n" }
    }

    fn guard(&mut self) -> String {
        if self.world.has_timers && self.one_in(4) {
            return self.any(&["t.is_running()", "!t.is_running()", "t.left() < 2"]);
        }
        self.any(&["x == 0", "x == 0", "x == 1", "x < 2", "y", "!y", "!y", "fuel > 0", "peer == None", "x == 1 && !y"])
    }

    fn rules(&mut self, is_node: bool, name: &str) -> String {
        let mut text = String::new();
        if !self.one_in(4) {
            let kind = self.any(&[
                "",
                "",
                "",
                "fair ",
                "fair ",
                "fair ",
                "fair ",
                "fair ",
                "strong fair ",
                "strong fair ",
                "idle ",
            ]);
            let (params, names) = if self.one_in(6) { ("(s in Node)", &["s"][..]) } else { ("", &[][..]) };
            text +=
                &format!("  {kind}action {name}{params} when {} {{ {} }}\n", self.guard(), self.body(is_node, names));
        }
        let deferral = format!("  defer {} when {}\n", self.any(&["A", "B", "C"]), self.guard());
        text += &self.maybe(8, deferral);
        if self.world.has_timers && self.one_in(2) {
            let guard = [self.guard()].map(|guard| self.maybe(2, format!(" when {guard}"))).concat();
            text += &format!("  on timeout t{guard} {{ {} }}\n", self.body(is_node, &[]));
        }
        for _ in 0..self.rng.usize(1..3) {
            let (head, names) = [
                ("A", &[][..]),
                ("B(v)", &["v"]),
                ("C", &[]),
                ("A from s: Node", &["s"]),
                ("B(v) from s: Node", &["s", "v"]),
            ][self.rng.usize(..5)];
            let guard = [self.guard()].map(|guard| self.maybe(2, format!(" when {guard}"))).concat();
            text += &format!("  on {head}{guard} {{ {} }}\n", self.body(is_node, names));
        }
        text
    }

    fn body(&mut self, is_node: bool, names: &[&str]) -> String {
        (0..self.rng.usize(1..3)).map(|_| self.statement(is_node, names)).collect::<Vec<_>>().join("; ")
    }

    fn statement(&mut self, is_node: bool, names: &[&str]) -> String {
        let (has_sender, has_payload) = (names.contains(&"s"), names.contains(&"v"));
        let message =
            self.pick(&[(true, "A"), (true, "A"), (true, "B(x)"), (true, "C"), (self.has_value, "D(any Value)")]);
        let to = self.pick(&[
            (is_node, "others"),
            (true, "(any Node)"),
            (!is_node, "Node"),
            (true, "self"),
            (has_sender, "s"),
            (self.has_hub && is_node, "Hub"),
            (self.has_hub && is_node, "Hub"),
            (self.is_ring && is_node, "self.next()"),
            (self.is_ring && !is_node, "Node[0]"),
        ]);
        let spend = |what: String| format!("if fuel > 0 {{ fuel -= 1; {what} }}");
        if self.world.has_timers && self.one_in(3) {
            return self.any(&[
                "t.start(1)",
                "t.start(1)",
                "t.start(2)",
                "t.start(x)",
                "t.start(any 0..=1)",
                "t.cancel()",
            ]);
        }
        if self.world.has_sugar && self.one_in(4) {
            return self.any(&[&spend(format!("tell({message})")), "x = either(y, 1, x)", "y = (let was = y; !was)"]);
        }
        match self.rng.usize(..24) {
            0..=7 => spend(format!("send {message} to {to}")),
            8 => spend(self.any(&[
                "for p in Node { send A to p }",
                "for p in Node { if peer != Some(p) { send B(x) to p } }",
                "for p in Node { peer = Some(p) }",
            ])),
            9 if self.has_worker && is_node => {
                spend(format!("let w = spawn Worker(self); {}", self.maybe(2, "send A to w")))
            }
            9 | 10 if self.has_monitor => "emit B(x)".into(),
            11 | 12 if self.has_behaviors => self.any(&["become P", "become Q", "become Q"]),
            13 => self.any(&[
                "stop",
                "assert x < 2",
                "assume !y",
                "x = 2 / (2 - x)",
                "if peer is Some(known) { if fuel > 0 { fuel -= 1; send A to known } }",
            ]),
            14 | 15 if has_sender => "peer = Some(s)".into(),
            16 => self.any(&["past += {x}", "past += {x}", "if y { past = {} }", "y = past.is_empty()"]),
            _ => self.pick(&[
                (true, "x = min(x + 1, 2)"),
                (true, "x = (x + 1) % 3"),
                (true, "y = true"),
                (true, "y = !y"),
                (true, "x = 1"),
                (true, "x = any 0..2"),
                (has_payload, "x = v"),
            ]),
        }
    }

    fn local(&mut self, who: &str) -> String {
        if self.world.has_timers && self.one_in(6) {
            return format!("{who}.t.left() != 1");
        }
        let test = self.pick(&[
            (true, ".x == 0"),
            (true, ".x != 2"),
            (true, ".x != 1"),
            (true, ".y"),
            (true, ".y == false"),
            (true, ".fuel > 0"),
            (true, ".alive"),
            (true, ".peer == None"),
            (self.has_behaviors, " is P"),
        ]);
        format!("{who}{test}")
    }

    fn condition(&mut self) -> String {
        let (n, m) = (self.local("n"), self.local("m"));
        if self.world.has_partition && self.one_in(4) {
            return format!("(forall n, m in Node: n.reaches(m) || {n})");
        }
        let text = match self.rng.usize(..14) {
            0..=2 if self.has_hub => self.local("Hub"),
            3 if self.has_monitor => "Watch.last != 1".into(),
            4 if self.has_worker => "forall w in Worker: !w.done".into(),
            5 => self.any(&[
                "forall n in Node: n.inbox.len() < 2",
                "exists n in Node: A in n.inbox",
                "forall n, m in Node: n.inbox_from(m).is_empty()",
            ]),
            6 => format!("forall n, m in Node: n != m && {n} ==> {m}"),
            7 => self.pick(&[
                (true, "forall n in Node: n.peer != Some(n)"),
                (self.is_ring, "Node[1].x < 2"),
                (self.has_value, "forall n, m in Node: n.held == m.held"),
            ]),
            8 | 9 => format!("count(n in Node: {n}) != 1"),
            10 | 11 => format!("exists n in Node: {n}"),
            _ => format!("forall n in Node: {n}"),
        };
        format!("({text})")
    }

    fn property(&mut self, number: usize) -> String {
        let (p, q, a, b) = (self.condition(), self.condition(), self.local("k"), self.local("k"));
        let (kind, formula) = match self.rng.usize(..24) {
            0..=3 => ("invariant", p),
            4..=6 => ("invariant", format!("{p} || {q}")),
            7..=9 => ("reachable", format!("!{p} && {q}")),
            10..=12 => ("quiescent", p),
            13 => ("step", format!("old({p}) ==> {q}")),
            14 => {
                ("step", self.any(&["forall n in Node: n.x >= old(n.x)", "exists n in Node: n.x != old(n.x) || n.y"]))
            }
            15 => ("ltl", format!("eventually({p})")),
            16 => ("ltl", format!("eventually(always({p}))")),
            17 => ("ltl", format!("always(eventually({p}))")),
            18 => ("ltl", format!("{}({p}, {q})", self.any(&["leadsto", "until", "unless"]))),
            19 | 20 => {
                ("ltl", format!("{} k in Node: leadsto({a}, {b})", self.any(&["forall", "forall", "forall", "exists"])))
            }
            21 => ("ltl", format!("always({p} ==> next({q}))")),
            22 => ("ctl", format!("AG({}({p}))", self.any(&["EF", "AF", "EX"]))),
            _ => ("ctl", format!("forall k in Node: {}({a})", self.any(&["EG", "AF", "EF"]))),
        };
        format!("{kind} p{number}: {formula}\n")
    }
}
