//! A second build of a caller's kernel, behind an entry that skips work-items past the true size.
//!
//! A kernel need not guard its edges, so only this form of it can be rounded up to whole groups.

use std::collections::HashSet;
use std::sync::Arc;

use cl3::program::{CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE, get_program_build_info};

use super::compile::{self, Compiled, Recipe};
use super::driver::BuildTarget;
use super::signature::{AddressSpace, Parameter, ParameterKind, Signature};
use super::tokens::{self, Kind, directives, words};
use super::{Memo, Program};
use crate::context::Context;
use crate::device::{DRIVER_LOCAL_BYTES, Device};

/// With these, the same text can build to other code.
const UNREPEATABLE: [&str; 4] = ["__DATE__", "__TIME__", "__TIMESTAMP__", "__has_include"];

/// By program, kernel and device. Failures are kept too.
type Outcomes = Memo<(blake3::Hash, usize, usize), Option<Arc<Compiled>>>;

impl Compiled {
    /// The bounded form of the kernel with this index, for one device, and its entry's name. That
    /// takes the kernel's arguments, then the true width, height and depth as `int`s.
    pub fn bounded(
        &self,
        ctx: &Context,
        kernel: usize,
        device: usize,
    ) -> Option<(Program, String)> {
        // No name in the source can depend on the source's own hash.
        let entry = format!("cvcl_bounded_{}", &self.key.to_hex()[..16]);
        let outcome = ctx.state::<Outcomes>().get(&(self.key, kernel, device), || {
            Ok(self.build_bounded(ctx, &self.facts.signatures[kernel], device, &entry))
        });
        let compiled = Option::clone(&*outcome.ok()?)?;
        Some((Program { ctx: ctx.clone(), compiled, options: "".into() }, entry))
    }

    /// What can be foreseen is refused before the build, since PoCL counts errors on stderr.
    fn build_bounded(
        &self,
        ctx: &Context,
        signature: &Signature,
        device_index: usize,
        entry: &str,
    ) -> Option<Arc<Compiled>> {
        let Recipe { unit, flags } = self.recipe.as_ref()?;
        let device = &ctx.devices()[device_index];
        let kernel = signature.instantiate(&self.program).ok()?;
        // A kernel that declares `__local` variables cannot be called.
        let drivers_own = match words(unit).any(|word| matches!(&*word, "local" | "__local")) {
            true => 0,
            false => DRIVER_LOCAL_BYTES,
        };
        if kernel.get_local_mem_size(device.id()).ok()? > drivers_own
            || words(unit).any(|word| UNREPEATABLE.contains(&&*word))
            // Ordinary includes are already in the unit.
            || directives(unit).any(|directive| directive.reads_a_file())
            || self.may_keep_state(device, flags)
            || bytes_with_bounds(&signature.parameters)? > most_parameter_bytes(device)?
        {
            return None;
        }
        // The driver's name, since PoCL renames a kernel that is named like a built-in function.
        let text = entry_text(entry, &kernel.function_name().ok()?, &signature.parameters)?;
        let unit = format!("{unit}\n{}{text}", undefinitions(unit, &text));
        // The first build has given the warnings.
        let built =
            compile::cached(ctx, BuildTarget::Device(device_index), &unit, &format!("{flags} -w"));
        built.inspect_err(|error| log::debug!("`{signature}` has no bounded form: {error}")).ok()
    }

    /// From OpenCL C 2.0 a program can have variables, of which a second build would have its own.
    fn may_keep_state(&self, device: &Device, flags: &str) -> bool {
        let mut standards = flags.split(' ').filter_map(|flag| flag.strip_prefix("-cl-std="));
        let query = CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE;
        standards.any(|standard| !standard.starts_with("CL1."))
            || (!device.opencl_c_version.starts_with("OpenCL C 1.")
                && get_program_build_info(self.program.get(), device.id(), query)
                    .is_ok_and(|bytes| bytes.to_size() > 0))
    }
}

fn entry_text(entry: &str, callee: &str, parameters: &[Parameter]) -> Option<String> {
    let names: Vec<_> = (0..parameters.len()).map(|index| format!("{entry}_{index}")).collect();
    let declare = |(parameter, name)| Some(format!("{} {name}, ", passed_type(parameter)?));
    let declarations: String = parameters.iter().zip(&names).map(declare).collect::<Option<_>>()?;
    let bounds = ["x", "y", "z"].map(|axis| format!("int {entry}_{axis}")).join(", ");
    // As `int`s, twice as many ids fit in a CPU's vector.
    let tests = [(0, "x"), (1, "y"), (2, "z")]
        .map(|(number, axis)| format!("((int)get_global_id({number}) < {entry}_{axis})"));
    let (tests, arguments) = (tests.join(" & "), names.join(", "));
    Some(format!(
        "__kernel void {entry}({declarations}{bounds}) {{\nif ({tests}) {callee}({arguments});\n}}\n"
    ))
}

/// A type in which the entry can take this parameter and pass it on.
fn passed_type(parameter: &Parameter) -> Option<String> {
    match parameter.kind {
        // `void*` converts to any pointer, however that is qualified or named.
        ParameterKind::Pointer { space, .. } => Some(match space {
            AddressSpace::Global => "__global void*".into(),
            AddressSpace::Constant => "__constant void*".into(),
            AddressSpace::Local => "__local void*".into(),
        }),
        ParameterKind::Other => None,
        _ => Some(parameter.declared())
            .filter(|ty| tokens::tokens(ty).all(|token| token.kind == Kind::Word)),
    }
}

/// Ends each macro of `unit` that would change `text`.
fn undefinitions(unit: &str, text: &str) -> String {
    let mut used: HashSet<_> = words(text).collect();
    let definitions = directives(unit).filter(|directive| directive.name == "define");
    let macros = definitions.filter_map(|definition| Some(definition.subject()?.into_owned()));
    macros.filter(|name| used.remove(&**name)).map(|name| format!("#undef {name}\n")).collect()
}

/// At least the size of the entry's parameters.
fn bytes_with_bounds(parameters: &[Parameter]) -> Option<usize> {
    let sizes = parameters.iter().map(|parameter| match parameter.kind {
        ParameterKind::Value(ty) => ty.size(),
        _ => Some(size_of::<u64>()),
    });
    sizes.chain([Some(size_of::<i32>()); 3]).try_fold(0usize, |end, size| {
        let size = size?.max(1);
        let alignment = (1 << size.trailing_zeros()).min(size_of::<[u64; 16]>());
        Some(end.next_multiple_of(alignment) + size)
    })
}

fn most_parameter_bytes(device: &Device) -> Option<usize> {
    opencl3::device::Device::new(device.id()).max_parameter_size().ok()
}
