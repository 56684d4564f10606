//! What is known at a point of a kernel, and the sites found so far.

use std::collections::HashMap;

use super::outline::{Function, Outline, group};
use super::site::{Site, Typed};
use super::value::{Pointer, Type, Value};
use super::word::{Marks, Word};
use super::{Polynomial, Symbol};
use crate::pixel::PixelType;
use crate::program::{ParameterKind, Signature};

const MOST_STEPS: usize = 100_000;
const DEEPEST: usize = 96;
pub(super) const MOST_LIMITS: usize = 16;

#[derive(Clone)]
pub(super) struct Variable<'a> {
    pub name: &'a str,
    pub ty: Type,
    pub value: Value,
    /// The step at which it was last assigned, or 0.
    pub assigned: usize,
}

pub(super) struct Interpreter<'a> {
    pub outline: &'a Outline<'a>,
    pub rest: &'a [Word],
    pub typedefs: HashMap<&'a str, Type>,
    pub variables: Vec<Variable<'a>>,
    /// How many of the variables are the program's, and where the function's and loop's begin.
    globals: usize,
    function_start: usize,
    pub loop_start: usize,
    pub limits: Vec<Polynomial>,
    pub returned: Vec<Value>,
    pub sites: Vec<Site>,
    pub asks_for_y: bool,
    pub group: Option<[usize; 3]>,
    types: [Option<PixelType>; 2],
    pub steps: usize,
    depth: usize,
}

impl<'a> Interpreter<'a> {
    pub fn new(
        outline: &'a Outline<'a>,
        types: [Option<PixelType>; 2],
        group: Option<[usize; 3]>,
    ) -> Self {
        Self {
            outline,
            rest: &[],
            typedefs: HashMap::new(),
            variables: Vec::new(),
            globals: 0,
            function_start: 0,
            loop_start: 0,
            limits: Vec::new(),
            returned: Vec::new(),
            sites: Vec::new(),
            asks_for_y: false,
            group,
            types,
            steps: 0,
            depth: 0,
        }
    }

    pub fn constant(outline: &'a Outline<'a>, words: &'a [Word]) -> Option<i64> {
        let mut interpreter = Self { rest: words, ..Self::new(outline, [None; 2], None) };
        let value = interpreter.expression().filter(|_| interpreter.rest.is_empty())?;
        interpreter.number(value).as_constant()
    }

    pub fn kernel(&mut self, signature: &Signature) -> Option<()> {
        for declaration in &self.outline.declarations {
            // A name that this fails to declare is an unknown.
            let _ = self.within(declaration, Self::statement);
        }
        self.globals = self.variables.len();
        let arguments = signature.parameters.iter().enumerate().map(|(parameter, own)| {
            let ParameterKind::Pointer { to, .. } = own.kind else {
                return Value::Number(Polynomial::of(Symbol::Parameter(parameter)));
            };
            let (address, marks) = Default::default();
            Value::Pointer(Pointer { parameter, address, element: to.size(), marks })
        });
        let &[function] = self.outline.functions(&signature.name) else { return None };
        self.enter(function, arguments.collect()).map(drop)
    }

    pub fn enter(&mut self, function: Function<'a>, arguments: Vec<Value>) -> Option<Value> {
        let outer_start = std::mem::replace(&mut self.function_start, self.variables.len());
        let outer_returned = std::mem::take(&mut self.returned);
        self.within(function.parameters, |interpreter| {
            arguments.into_iter().try_for_each(|value| {
                interpreter.take()?;
                let base = interpreter.base_type()?;
                let (name, mut ty) = interpreter.declarator(base, true)?;
                // Only the compiler knows a struct's size, and it has told a parameter's.
                if let Value::Pointer(pointer) = &value {
                    ty.size = ty.size.or(pointer.element);
                }
                interpreter.declare(name, ty, value);
                Some(())
            })
        })?;
        self.within(function.body, Self::statement)?;
        self.variables.truncate(std::mem::replace(&mut self.function_start, outer_start));
        let mut returned = std::mem::replace(&mut self.returned, outer_returned);
        if returned.len() == 1 { returned.pop() } else { Some(self.unknown_from(returned)) }
    }

    pub fn within<T>(&mut self, words: &'a [Word], read: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.rest, words);
        let result = read(self);
        self.rest = outer;
        result
    }

    /// Every recursion passes through here, so that no source can exhaust the stack or the caller.
    pub fn nested<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        self.steps += 1;
        self.depth += 1;
        let result = (self.depth < DEEPEST && self.steps < MOST_STEPS).then(|| read(self));
        self.depth -= 1;
        result?
    }

    pub fn peek(&self) -> &'a str {
        self.rest.first().map_or("", |word| &word.text)
    }

    pub fn take(&mut self) -> Option<&'a Word> {
        self.rest.split_off_first()
    }

    pub fn take_group(&mut self) -> Option<&'a [Word]> {
        self.rest.split_off(..group(self.rest)?.len())
    }

    pub fn skip(&mut self, text: &str) -> bool {
        self.peek() == text && self.take().is_some()
    }

    pub fn expect(&mut self, text: &str) -> Option<()> {
        self.skip(text).then_some(())
    }

    pub fn declare(&mut self, name: &'a str, ty: Type, value: Value) {
        let value = self.convert(value, ty);
        self.variables.push(Variable { name, ty, value, assigned: 0 });
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        let visible = (0..self.globals).chain(self.function_start..self.variables.len());
        visible.rev().find(|&index| self.variables[index].name == name)
    }

    pub fn assign(&mut self, index: usize, value: Value) {
        let new = self.convert(value, self.variables[index].ty);
        let old = std::mem::replace(&mut self.variables[index].value, new.clone());
        self.steps += 1;
        self.variables[index].assigned = self.steps;
        if !matches!((&old, &new), (Value::Pointer(a), Value::Pointer(b)) if a.parameter == b.parameter)
        {
            // Another branch may still hold the old pointer, and a loop's next round the new one.
            self.number(old);
            if index < self.loop_start {
                self.number(new);
            }
        }
    }

    /// Of a pointer, only its parameter stays known.
    pub fn forget(&mut self, index: usize) {
        let unknown = self.unknown();
        match &mut self.variables[index].value {
            Value::Pointer(pointer) => pointer.address = unknown,
            other => *other = Value::Number(unknown),
        }
    }

    pub fn forget_assigned_since(&mut self, step: usize) {
        for index in 0..self.variables.len() {
            if self.variables[index].assigned > step {
                self.forget(index);
            }
        }
    }

    pub fn fresh(&mut self) -> usize {
        self.steps += 1;
        self.steps
    }

    pub fn unknown(&mut self) -> Polynomial {
        Polynomial::of(Symbol::Unknown(self.fresh()))
    }

    /// The result of something that is not understood.
    pub fn unknown_from(&mut self, operands: impl IntoIterator<Item = Value>) -> Value {
        operands.into_iter().for_each(|operand| drop(self.number(operand)));
        Value::Number(self.unknown())
    }

    /// A pointer that is followed no further may be read and written anywhere.
    pub fn number(&mut self, value: Value) -> Polynomial {
        match value {
            Value::Number(number) if number.is_small() => return number,
            Value::Pointer(pointer) => {
                let anywhere = Pointer { address: self.unknown(), ..pointer };
                self.record(&anywhere, false);
                self.record(&anywhere, true);
            }
            _ => {}
        }
        self.unknown()
    }

    pub fn assume(&mut self, limits: Vec<Polynomial>) {
        let room = MOST_LIMITS.saturating_sub(self.limits.len());
        self.limits.extend(limits.into_iter().filter(Polynomial::varies).take(room));
    }

    pub fn record(&mut self, pointer: &Pointer, writes: bool) {
        let Pointer { parameter, marks, .. } = *pointer;
        let side = (0..2).find(|&side| marks.has(Marks::NAMES_TYPE[side]));
        let typed = side.and_then(|side| self.types[side]);
        let typed = typed.map(|pixel| Typed { pixel, is_whole: marks.has(Marks::WHOLE_PIXEL) });
        let (address, limits) = (pointer.address.clone(), self.limits.clone());
        self.steps += limits.len();
        self.sites.push(Site { parameter, writes, address, limits, typed });
    }
}
