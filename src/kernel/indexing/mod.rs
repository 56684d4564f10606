//! Reads from a kernel's source where it reads and writes. Pure functions.
//!
//! A trial run could not tell as much: what it shows depends on one image's size and pixels, and
//! on any others the kernel may not be safe. Whatever is not understood here becomes an unknown,
//! from which nothing is concluded.

mod arithmetic;
mod expand;
mod expression;
mod interpreter;
mod outline;
mod polynomial;
mod site;
mod statement;
mod types;
mod value;
mod word;

use expand::Unit;
use interpreter::Interpreter;
use outline::Outline;
pub(crate) use polynomial::{Polynomial, Symbol};
pub(crate) use site::{Site, Typed};
use word::Marks;

use crate::pixel::PixelType;
use crate::program::{Signature, tokens};

#[derive(Debug, Default)]
pub(crate) struct Indexing {
    /// Every site, unless the kernel could not be followed to its end.
    pub sites: Option<Vec<Site>>,
    /// Whether it asks for a work-item's place in dimension 1.
    pub asks_for_y: bool,
    /// The source and destination types of the pixel macros, each if the kernel depends on it.
    pub built_for: [Option<PixelType>; 2],
}

impl Indexing {
    /// `unit` has been compiled, and `group` is the kernel's `reqd_work_group_size`.
    pub fn read(unit: &str, signature: &Signature, group: Option<[usize; 3]>) -> Self {
        let Some(unit) = Unit::expand(unit) else { return Self::default() };
        let outline = Outline::of(&unit.words);
        let marks = outline.marks_reached_from(&signature.name);
        let built_for =
            [0, 1].map(|side| unit.types[side].filter(|_| marks.has(Marks::USES[side])));
        let mut interpreter = Interpreter::new(&outline, unit.types, group);
        let is_read = !marks.has(Marks::UNCERTAIN) && interpreter.kernel(signature).is_some();
        Self {
            asks_for_y: interpreter.asks_for_y,
            sites: is_read.then_some(interpreter.sites),
            built_for,
        }
    }

    /// Whether `unit` was built with the pixel macros, which is quicker to tell than to read it.
    pub fn has_pixel_macros(unit: &str) -> bool {
        tokens::directives(unit)
            .any(|line| line.subject().is_some_and(|name| name == "CVCL_SRC_CN"))
    }

    /// False only if the kernel is known never to write, or never to read, through `parameter`.
    pub fn may_use(&self, parameter: usize, writes: bool) -> bool {
        let is_such = |site: &Site| site.parameter == parameter && site.writes == writes;
        self.sites.as_ref().is_none_or(|sites| sites.iter().any(is_such))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::program::{AddressSpace, DataType, Parameter, ParameterKind};

    fn read(before: &str, body: &str) -> Indexing {
        let kind = ParameterKind::Pointer {
            to: DataType::Numeric(crate::VectorType::parse("int").unwrap()),
            space: AddressSpace::Global,
            is_const: false,
        };
        let parameters = vec![Parameter { name: "p".into(), type_name: "int*".into(), kind }];
        let unit = format!("{before}\n__kernel void k(__global int* p) {{\n{body}\n}}");
        Indexing::read(&unit, &Signature { name: "k".into(), parameters }, None)
    }

    #[test]
    fn addresses_are_followed_through_macros_types_and_functions() {
        let x = Polynomial::of(Symbol::Id(0));
        for (before, body) in [
            ("", "p[2 * get_global_id(0) + 1] = 0;"),
            ("#define CAT(a, b) a##b\n#define ID CAT(get_, global_id)", "p[1 + (ID(0) << 1)] = 0;"),
            (
                "#define N 3\n#if N > 3\n#elif defined(N) && !M\n#define K 2\n#else\n#endif",
                "
              unsigned int x = get_global_id(0); *(p + mad24(x, K, 1)) = 0;",
            ),
            (
                "typedef __global short* S; __constant int K = 4;",
                "
              S s; s = (S)p + 2; s += K * get_global_id(0); *s = 0;",
            ),
            (
                "inline int at(int2 v) { return v.x * sizeof(long); }",
                "
              ((__global uchar*)p)[at((int2)(get_global_id(0), 7)) + 4] = 0;",
            ),
            ("", "vstore2((int2)0, get_group_id(0) * get_local_size(0) + get_local_id(0), &p[1]);"),
        ] {
            let sites = read(before, body).sites.expect(body);
            let addresses: Vec<_> = sites.into_iter().map(|site| site.address).collect();
            assert_eq!(addresses, [x.scaled(8.0).plus(&Polynomial::constant(4.0))], "{body}");
        }
    }

    #[test]
    fn no_read_goes_unseen() {
        assert!(!read("", "for (int i = 0; i < 9; i++) if (i & 1) p[i] = i;").may_use(0, false));
        for body in [
            "p[0]++;",
            "p[0] |= 1;",
            "atomic_inc(p);",
            "int a[2] = {1, *p};",
            "int a[2]; a[*p] = 0;",
            "int v = (get_global_id(0) ? p : 0)[0];",
            "__global int* all[1] = {p}; int v = *all[0];",
            "__global int* q = p; __global int** r = &q; int v = **r;",
            "__global int* q = 0; for (int i = 0; i < 2; i++) { int v = q ? *q : 0; q = p; }",
            "__global int* q = p; if (get_global_id(0)) q = 0; int v = *q;",
            "int v = *(__global int*)(size_t)p;",
            "switch (*p) { default: break; }",
            "do {} while (*p);",
            "goto end; end:;",
            "#ifdef cl_khr_fp64\nint v = *p;\n#endif",
        ] {
            assert!(read("", body).may_use(0, false), "{body}");
        }
    }

    #[test]
    fn sources_that_multiply_or_nest_deeply_take_bounded_work() {
        let doubling: String =
            (0..60).map(|n| format!("#define M{n} M{0} M{0}\n", n + 1)).collect();
        assert!(read(&doubling, "M0").sites.is_none());
        for (open, close) in [("(", ")"), ("{", "}"), ("for (;;)", ""), ("*p = ", ""), ("F(", ")")]
        {
            let body = format!("{}0;{}", open.repeat(2000), close.repeat(2000));
            assert!(read("#define F(a) a", &body).sites.is_none(), "{open}");
        }
        assert!(read("", &format!("{};", "while (*p)".repeat(30))).sites.is_none());
        let squaring = "t = t && t; x *= x + 1;".repeat(99);
        let body = format!("int x = get_global_id(0), t = x < 1; {squaring} if (t) p[x] = 0;");
        assert!(read("", &body).may_use(0, true));
    }

    #[test]
    fn fuzzed_sources_are_read_or_given_up() {
        let samples = [
            "#define A(x, ...) x##1 + __VA_ARGS__\n#if 1 << 2\nint a1; p[A(a, 2) % 3] = a1--;\n#endif",
            "for (int i = 0; i < 4; i += 2) { if (!i || p[i] > 1) continue; else *p++ = i / 0; }",
        ];
        crate::fuzz::fuzz_text(&samples, |text| {
            let sites = read("", text).sites;
            sites.inspect(|sites| assert!(sites.iter().all(|site| site.parameter == 0))).is_some()
        });
    }
}
