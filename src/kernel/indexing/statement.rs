//! Follows statements. Both sides of a branch are taken, and a loop's body stands for every round.

use super::interpreter::Interpreter;
use super::value::Value;
use super::word::Word;
use super::{Polynomial, Symbol};

/// The parts of a loop. The first and the last may be empty.
#[derive(Clone, Copy)]
struct Loop<'a> {
    condition: &'a [Word],
    /// With all that follows it.
    body: &'a [Word],
    advance: &'a [Word],
}

impl<'a> Interpreter<'a> {
    /// Gives whether it always jumps away.
    pub fn statement(&mut self) -> Option<bool> {
        self.nested(|interpreter| {
            let start = interpreter.rest;
            match &*interpreter.take()?.text {
                ";" => {}
                "{" => return interpreter.scoped(Self::block),
                "if" => return interpreter.branches(),
                "for" => interpreter.scoped(Self::for_loop)?,
                "while" => {
                    let condition = interpreter.take_group()?;
                    interpreter.repeat(Loop { condition, body: interpreter.rest, advance: &[] })?;
                }
                "do" => {
                    interpreter.repeat(Loop {
                        condition: &[],
                        body: interpreter.rest,
                        advance: &[],
                    })?;
                    interpreter.expect("while")?;
                    interpreter.branch(Vec::new(), Self::statement)?;
                }
                "switch" => {
                    let subject = interpreter.take_group()?;
                    interpreter.within(subject, Self::expression)?;
                    interpreter.branch(Vec::new(), Self::statement)?;
                }
                "case" | "default" => {
                    while !interpreter.take()?.is(":") {}
                    interpreter.forget_assigned_since(0);
                }
                "return" => {
                    if interpreter.peek() != ";" {
                        let value = interpreter.expression()?;
                        interpreter.returned.push(value);
                    }
                    return interpreter.expect(";").map(|()| true);
                }
                "break" | "continue" => return interpreter.expect(";").map(|()| true),
                "typedef" => {
                    let base = interpreter.base_type()?;
                    let (name, ty) = interpreter.declarator(base, false)?;
                    interpreter.typedefs.insert(name, ty);
                    interpreter.expect(";")?;
                }
                "__attribute__" | "_Pragma" => {
                    interpreter.take_group()?;
                    return interpreter.statement();
                }
                _ => {
                    interpreter.rest = start;
                    interpreter.declaration_or_expression()?;
                }
            }
            Some(false)
        })
    }

    fn scoped<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let (variables, limits) = (self.variables.len(), self.limits.len());
        let result = read(self);
        self.variables.truncate(variables);
        self.limits.truncate(limits);
        result
    }

    fn block(&mut self) -> Option<bool> {
        let mut leaves = false;
        while !self.skip("}") {
            leaves = self.statement()?;
        }
        Some(leaves)
    }

    fn declaration_or_expression(&mut self) -> Option<()> {
        let Some(base) = self.base_type() else {
            return self.expression().and_then(|_| self.expect(";"));
        };
        loop {
            let (name, ty) = self.declarator(base, false)?;
            let value = if self.skip("=") { self.assignment()? } else { self.unknown_from([]) };
            self.declare(name, ty, value);
            if !self.skip(",") {
                return self.expect(";");
            }
        }
    }

    /// Code that runs only if `limits` hold.
    pub fn branch<T>(
        &mut self,
        limits: Vec<Polynomial>,
        read: impl FnOnce(&mut Self) -> Option<T>,
    ) -> Option<T> {
        let start = self.steps;
        let result = self.scoped(|interpreter| {
            interpreter.assume(limits);
            read(interpreter)
        });
        self.forget_assigned_since(start);
        result
    }

    fn branches(&mut self) -> Option<bool> {
        let condition = self.take_group()?;
        let [if_true, if_false] = self.condition(condition)?;
        let first_leaves = self.branch(if_true.clone(), Self::statement)?;
        let second_leaves = self.skip("else") && self.branch(if_false.clone(), Self::statement)?;
        match (first_leaves, second_leaves) {
            (true, false) => self.assume(if_false),
            (false, true) => self.assume(if_true),
            _ => {}
        }
        Some(first_leaves && second_leaves)
    }

    fn condition(&mut self, words: &'a [Word]) -> Option<[Vec<Polynomial>; 2]> {
        let value = self.whole_expression(words)?;
        Some(self.test(value))
    }

    fn whole_expression(&mut self, words: &'a [Word]) -> Option<Value> {
        if words.is_empty() {
            return Some(self.unknown_from([]));
        }
        self.within(words, |interpreter| {
            interpreter.expression().filter(|_| interpreter.rest.is_empty())
        })
    }

    fn for_loop(&mut self) -> Option<()> {
        let [_, header @ .., _] = self.take_group()? else { return None };
        let rest =
            self.within(header, |interpreter| interpreter.statement().map(|_| interpreter.rest))?;
        let end = rest.iter().position(|word| word.is(";"))?;
        self.repeat(Loop { condition: &rest[..end], body: self.rest, advance: &rest[end + 1..] })
    }

    fn round(&mut self, parts: Loop<'a>) -> Option<()> {
        let [limits, _] = self.condition(parts.condition)?;
        self.rest = parts.body;
        self.scoped(|interpreter| {
            interpreter.assume(limits);
            interpreter.statement()?;
            interpreter.whole_expression(parts.advance).map(drop)
        })
    }

    fn repeat(&mut self, parts: Loop<'a>) -> Option<()> {
        let start = self.steps;
        let outer = std::mem::replace(&mut self.loop_start, self.variables.len());
        let strides = self.aside(|interpreter| interpreter.strides(parts))?;
        let count = Symbol::Unknown(self.fresh());
        let limits = self.aside(|interpreter| {
            interpreter.advance(&strides, &Polynomial::of(count));
            interpreter.condition(parts.condition).map(|[limits, _]| limits)
        })?;
        let last_round = limits.iter().find_map(|limit| {
            let rate = Some(limit.coefficient(&[count])).filter(|&rate| rate > 0.0)?;
            Some(limit.minus(&Polynomial::of(count).scaled(rate)).scaled(-1.0 / rate))
        });
        let progress = Polynomial::of(Symbol::Progress(self.fresh()));
        self.advance(&strides, &last_round.map_or(Polynomial::of(count), |n| n.times(&progress)));
        self.round(parts)?;
        self.forget_assigned_since(start);
        self.loop_start = outer;
        Some(())
    }

    /// Reads something without keeping its effects.
    fn aside<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let (variables, sites) = (self.variables.clone(), self.sites.len());
        self.steps += variables.len() / 8;
        let result = read(self);
        self.variables = variables;
        self.sites.truncate(sites);
        result
    }

    /// The variables that a round assigns, each with what it adds if that is always the same.
    fn strides(&mut self, parts: Loop<'a>) -> Option<Vec<(usize, Option<i64>)>> {
        (0..self.variables.len()).for_each(|index| self.forget(index));
        let (mut before, start) = (self.variables.clone(), self.steps);
        self.round(parts)?;
        let pairs = before.iter_mut().zip(&mut self.variables).enumerate();
        let strides =
            pairs.filter(|(_, (_, new))| new.assigned > start).map(|(index, (old, new))| {
                let ends = position(&mut old.value).zip(position(&mut new.value));
                (index, ends.and_then(|(old, new)| new.minus(old).as_constant()))
            });
        Some(strides.collect())
    }

    fn advance(&mut self, strides: &[(usize, Option<i64>)], rounds: &Polynomial) {
        for &(index, stride) in strides {
            match stride.zip(position(&mut self.variables[index].value)) {
                Some((stride, place)) => *place = place.plus(&rounds.scaled(stride as f64)),
                None => self.forget(index),
            }
        }
    }
}

fn position(value: &mut Value) -> Option<&mut Polynomial> {
    match value {
        Value::Number(number) => Some(number),
        Value::Pointer(pointer) => Some(&mut pointer.address),
        Value::Lanes(_) | Value::Test(_) => None,
    }
}
