//! The operators of the experiment, and the state that they work on.
//!
//! Operands come from the parameters in [`PARAMS`] and from immutable globals, so that each operator makes
//! the only access to state in its code.

/// `$null` is a flag. `$value` serves as a divisor too.
pub const PARAMS: &str = "(param $address i32) (param $index i32) (param $value i32) (param $null i32)";

/// `$twin` equals `$base`, and `$twin_ints` equals `$ints`.
const TYPES: &str = "
    (type $base (sub (struct (field (mut i32)) (field (mut i8)) (field i32))))
    (type $twin (sub (struct (field (mut i32)) (field (mut i8)) (field i32))))
    (type $derived (sub $base (struct (field (mut i32)) (field (mut i8)) (field i32) (field i32))))
    (type $ints (sub (array (mut i32))))
    (type $twin_ints (sub (array (mut i32))))
    (type $derived_ints (sub $ints (array (mut i32))))
    (type $getter (func (result i32)))";

/// The imports in pairs: the second of each can be bound to the first. Each has its kind, its type, and
/// its initial value in the host.
pub const IMPORTS: [[(&str, &str, &str, &str); 2]; 9] = [
    [("ga", "global", "(mut i32)", "(i32.const 1)"), ("gb", "global", "(mut i32)", "(i32.const 2)")],
    [
        ("ra", "global", "(mut (ref null $base))", "(ref.null none)"),
        ("rb", "global", "(mut (ref null $twin))", "(ref.null none)"),
    ],
    [("ma", "memory", "1", ""), ("mb", "memory", "1", "")],
    [("sa", "memory", "1 64 shared", ""), ("sb", "memory", "1 64 shared", "")],
    [("ta", "table", "2 funcref", "(ref.func $one)"), ("tb", "table", "2 funcref", "(ref.func $one)")],
    [
        ("derived", "global", "(ref $derived)", "(struct.new_default $derived)"),
        ("base", "global", "(ref $base)", "(struct.new_default $base)"),
    ],
    [
        ("other_base", "global", "(ref $base)", "(struct.new_default $base)"),
        ("twin", "global", "(ref $twin)", "(struct.new_default $twin)"),
    ],
    [
        ("derived_ints", "global", "(ref $derived_ints)", "(array.new_default $derived_ints (i32.const 2))"),
        ("ints", "global", "(ref $ints)", "(array.new_default $ints (i32.const 2))"),
    ],
    [
        ("other_ints", "global", "(ref $ints)", "(array.new_default $ints (i32.const 2))"),
        ("twin_ints", "global", "(ref $twin_ints)", "(array.new_default $twin_ints (i32.const 2))"),
    ],
];

/// A module that exports every import.
pub fn host() -> String {
    let define = |(name, kind, ty, value): &(&str, &str, &str, &str)| {
        format!("({kind} ${name} (export \"{name}\") {ty} {value})\n")
    };
    format!(
        r#"(module {TYPES} {} (func $one (type $getter) (i32.const 1))
          (func (export "write") (param i32)
            (global.set $ga (local.get 0))
            (i32.store $ma (i32.const 0) (local.get 0))
            (struct.set $derived 0 (global.get $derived) (local.get 0))))"#,
        IMPORTS.as_flattened().iter().map(define).collect::<String>()
    )
}

/// A module with the imports, state of its own, and `functions`.
pub fn module(functions: &str) -> String {
    let import = |(name, kind, ty, _): &(&str, &str, &str, &str)| {
        format!("(import \"host\" \"{name}\" ({kind} ${name} {ty}))\n")
    };
    format!(
        r#"(module {TYPES} (import "host" "write" (func $imported (param i32))) {}
          (global $gc (mut i32) (i32.const 3)) (global $gd (mut i32) (i32.const 4)) (memory $mc 1)
          (table $tc 2 funcref (ref.func $count)) (elem $elements func $count) (data $bytes "data")
          (func $count (type $getter) (global.set $gc (i32.add (global.get $gc) (i32.const 1))) (global.get $gc))
          {functions})"#,
        IMPORTS.as_flattened().iter().map(import).collect::<String>()
    )
}

pub struct Operator {
    /// As wasmprinter prints it.
    pub name: String,
    /// With its operands. It leaves an `i32` if `has_result`.
    pub code: String,
    pub has_result: bool,
}

#[derive(Default)]
pub struct Operators {
    pub all: Vec<Operator>,
    /// The positions in `all` of reads that together see all the state that the operators write.
    pub probes: Vec<usize>,
}

const ADDRESS: &str = "local.get $address";
const INDEX: &str = "local.get $index";
const VALUE: &str = "local.get $value";
const ONE: &str = "i32.const 1";
const ZERO: &str = "i32.const 0";

impl Operators {
    pub fn new() -> Self {
        let mut operators = Operators::default();
        operators.globals();
        operators.memories();
        operators.tables();
        operators.objects();
        operators.calls_and_arithmetic();
        operators
    }

    /// `to_i32` converts the result, and is `None` if there is none.
    fn add(&mut self, operands: &[&str], name: &str, to_i32: Option<&str>) {
        let code = format!("{} {name} {}", operands.join(" "), to_i32.unwrap_or_default());
        self.all.push(Operator { name: name.into(), code, has_result: to_i32.is_some() });
    }

    fn value(&mut self, operands: &[&str], name: &str) {
        self.add(operands, name, Some(""));
    }

    fn effect(&mut self, operands: &[&str], name: &str) {
        self.add(operands, name, None);
    }

    fn probe(&mut self, operands: &[&str], name: &str, to_i32: &str) {
        self.probes.push(self.all.len());
        self.add(operands, name, Some(to_i32));
    }

    fn globals(&mut self) {
        for global in ["$ga", "$gb", "$gc", "$gd"] {
            self.probe(&[], &format!("global.get {global}"), "");
            self.effect(&[VALUE], &format!("global.set {global}"));
        }
        for global in ["$ra", "$rb"] {
            self.probe(&[], &format!("global.get {global}"), "ref.is_null");
            self.effect(&[&object("$base")], &format!("global.set {global}"));
        }
    }

    fn memories(&mut self) {
        // wasmprinter leaves out the first memory's name, in all but a few operators.
        for memory in ["", " $mb", " $mc", " $sa", " $sb"] {
            self.probe(&[ADDRESS], &format!("i32.load{memory}"), "");
            self.probe(&[], &format!("memory.size{memory}"), "");
            self.effect(&[ADDRESS, VALUE], &format!("i32.store{memory}"));
            self.value(&[ONE], &format!("memory.grow{memory}"));
        }
        let vector = "local.get $value i32x4.splat";
        self.add(&[ADDRESS], "v128.load32_splat $mb", Some("i32x4.extract_lane 0"));
        self.add(&[ADDRESS, vector], "v128.load32_lane $mb 0", Some("i32x4.extract_lane 0"));
        self.effect(&[ADDRESS, vector], "v128.store32_lane 0");
        self.effect(&[ADDRESS, VALUE, ONE], "memory.fill");
        self.effect(&[ADDRESS, ZERO, ONE], "memory.copy $ma $mc");
        self.effect(&[ADDRESS, ZERO, ONE], "memory.init $bytes");
        self.effect(&[], "data.drop $bytes");
        self.effect(&[], "atomic.fence");
        for memory in [" $mb", " $sb"] {
            self.value(&[ADDRESS], &format!("i32.atomic.load{memory}"));
            self.value(&[ADDRESS, VALUE], &format!("i32.atomic.rmw.add{memory}"));
            self.effect(&[ADDRESS, VALUE], &format!("i32.atomic.store{memory}"));
        }
        self.value(&[ADDRESS, ZERO, VALUE], "i32.atomic.rmw.cmpxchg $sa");
        self.value(&[ADDRESS, ONE], "memory.atomic.notify $sa");
        self.value(&[ADDRESS, VALUE, "i64.const 0"], "memory.atomic.wait32 $sb");
    }

    fn tables(&mut self) {
        let function = "ref.null func ref.func $count local.get $null select (result funcref)";
        for table in ["$ta", "$tb", "$tc"] {
            self.probe(&[INDEX], &format!("table.get {table}"), "ref.is_null");
            self.probe(&[], &format!("table.size {table}"), "");
            self.effect(&[INDEX, "ref.null func"], &format!("table.set {table}"));
            self.value(&[function, ONE], &format!("table.grow {table}"));
        }
        self.effect(&[INDEX, function, ONE], "table.fill $ta");
        self.effect(&[INDEX, ZERO, ONE], "table.copy $tb $tc");
        self.effect(&[INDEX, ZERO, ONE], "table.init $tb $elements");
        self.effect(&[], "elem.drop $elements");
    }

    fn objects(&mut self) {
        for (global, ty) in
            [("$derived", "$derived"), ("$base", "$base"), ("$twin", "$twin"), ("$other_base", "$base")]
        {
            let object = object_of(global, ty);
            self.probe(&[&object], &format!("struct.get {ty} 0"), "");
            self.effect(&[&object, VALUE], &format!("struct.set {ty} 0"));
        }
        self.probe(&[&object("$base")], "struct.get_s $base 1", "");
        self.probe(&[&object("$derived")], "struct.get_u $derived 1", "");
        self.effect(&[&object("$derived"), VALUE], "struct.set $derived 1");
        self.value(&[&object("$base")], "struct.get $base 2");
        self.add(&[], "struct.new_default $base", Some("ref.is_null"));
        let arrays = ["$derived_ints", "$ints", "$twin_ints"].map(|ty| (ty, ty));
        for (global, ty) in arrays.into_iter().chain([("$other_ints", "$ints")]) {
            let array = object_of(global, ty);
            self.probe(&[&array, INDEX], &format!("array.get {ty}"), "");
            self.effect(&[&array, INDEX, VALUE], &format!("array.set {ty}"));
        }
        let array = &object("$derived_ints");
        self.value(&[array], "array.len");
        self.effect(&[array, INDEX, VALUE, ONE], "array.fill $derived_ints");
        self.effect(
            &[array, INDEX, "global.get $twin_ints", ZERO, ONE],
            "array.copy $derived_ints $twin_ints",
        );
        self.effect(&[array, INDEX, ZERO, ONE], "array.init_data $derived_ints $bytes");
        self.add(&[INDEX, ONE], "array.new_data $ints $bytes", Some("ref.is_null"));
        self.add(&[&object("$base")], "ref.as_non_null", Some("ref.is_null"));
        self.add(&[&object("$base")], "ref.cast (ref $derived)", Some("ref.is_null"));
        self.value(&[&object("$base")], "ref.test (ref $derived)");
        self.value(
            &["ref.null i31 local.get $value ref.i31 local.get $null select (result i31ref)"],
            "i31.get_s",
        );
    }

    fn calls_and_arithmetic(&mut self) {
        self.effect(&[VALUE], "call $imported");
        self.value(&[], "call $count");
        self.value(&[INDEX], "call_indirect $tb (type $getter)");
        self.value(&["ref.func $count"], "call_ref $getter");
        // A signed division traps in two ways.
        self.value(&["i32.const 0x80000000", VALUE], "i32.div_s");
        self.value(&[ADDRESS, VALUE], "i32.div_u");
        self.value(&[ADDRESS, VALUE], "i32.rem_s");
        self.value(&["local.get $value f32.reinterpret_i32"], "i32.trunc_f32_s");
        self.value(&["local.get $value f32.convert_i32_s"], "i32.trunc_f32_u");
        self.add(&["local.get $value f32.convert_i32_u"], "f32.sqrt", Some("i32.reinterpret_f32"));
        self.value(&[ADDRESS, VALUE], "i32.rotl");
    }
}

/// The object in the global that is named after its type, or null.
fn object(ty: &str) -> String {
    object_of(ty, ty)
}

fn object_of(global: &str, ty: &str) -> String {
    format!("ref.null none global.get {global} local.get $null select (result (ref null {ty}))")
}
