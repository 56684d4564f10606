//! Parses expressions, and notes each load and store.

use super::Polynomial;
use super::interpreter::Interpreter;
use super::value::{Pointer, Value};

/// Binary operators, the loosest first.
const LEVELS: [&str; 10] =
    ["||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %"];

/// An expression before it is known whether it is read, written or has its address taken.
#[derive(Clone)]
enum Place {
    Value(Value),
    Variable(usize),
    /// A lane, member or element of a variable, and its value.
    Part(usize, Value),
    Memory(Pointer),
}

impl Interpreter<'_> {
    pub fn expression(&mut self) -> Option<Value> {
        self.sequence().map(|place| self.load(place))
    }

    pub fn assignment(&mut self) -> Option<Value> {
        self.single().map(|place| self.load(place))
    }

    fn sequence(&mut self) -> Option<Place> {
        let mut last = self.single()?;
        while self.skip(",") {
            last = self.single()?;
        }
        Some(last)
    }

    fn single(&mut self) -> Option<Place> {
        self.nested(|interpreter| {
            let place = interpreter.binary(0)?;
            if interpreter.skip("?") {
                return interpreter.choice(place).map(Place::Value);
            }
            let Some(operator) = interpreter.peek().strip_suffix('=') else { return Some(place) };
            interpreter.take()?;
            let mut value = interpreter.assignment()?;
            if !operator.is_empty() {
                let old = interpreter.load(place.clone());
                value = interpreter.operate(operator, old, value);
            }
            interpreter.store(place, value.clone());
            Some(Place::Value(value))
        })
    }

    fn choice(&mut self, condition: Place) -> Option<Value> {
        let condition = self.load(condition);
        let settled =
            if let Value::Number(number) = &condition { number.as_constant() } else { None };
        let [if_true, if_false] = self.test(condition);
        let first = self.branch(if_true, Self::expression)?;
        self.expect(":")?;
        let second = self.branch(if_false, Self::assignment)?;
        Some(match settled {
            Some(0) => second,
            Some(_) => first,
            None => self.unknown_from([first, second]),
        })
    }

    fn binary(&mut self, loosest: usize) -> Option<Place> {
        let mut left = self.nested(Self::unary)?;
        loop {
            let operator = self.peek();
            let level = LEVELS.iter().position(|level| level.split(' ').any(|own| own == operator));
            let Some(level) = level.filter(|&level| level >= loosest) else { return Some(left) };
            self.take()?;
            let first = self.load(left);
            let right = |interpreter: &mut Self| {
                interpreter.nested(|interpreter| interpreter.binary(level + 1))
            };
            let may_be_skipped = matches!(operator, "&&" | "||");
            let second = if may_be_skipped { self.branch(Vec::new(), right) } else { right(self) }?;
            let second = self.load(second);
            left = Place::Value(self.operate(operator, first, second));
        }
    }

    fn operand(&mut self) -> Option<Value> {
        self.nested(Self::unary).map(|place| self.load(place))
    }

    fn unary(&mut self) -> Option<Place> {
        let word = self.take()?;
        let constant = |value: f64| Value::Number(Polynomial::constant(value));
        let place = match &*word.text {
            operator @ ("+" | "-" | "~" | "!") => {
                let value = self.operand()?;
                return Some(Place::Value(match operator {
                    "~" => self.operate("-", constant(-1.0), value),
                    "!" => self.negate(value),
                    _ => self.operate(operator, constant(0.0), value),
                }));
            }
            operator @ ("++" | "--") => {
                let place = self.nested(Self::unary)?;
                return Some(Place::Value(self.count(place, operator).1));
            }
            "*" => return self.operand().map(|value| self.pointee(value)),
            "&" => return self.nested(Self::unary).map(|place| self.address_of(place)),
            "sizeof" => {
                let operand = self.take_group()?.get(1..)?;
                let ty = self.within(operand, |interpreter| {
                    interpreter.base_type().and_then(|base| interpreter.declarator(base, false))
                });
                let size = ty.and_then(|(_, ty)| ty.own_size());
                Place::Value(size.map_or_else(|| self.unknown_from([]), |n| constant(n as f64)))
            }
            "{" => Place::Value(self.lanes("}")?),
            "(" => match self.base_type() {
                Some(base) => {
                    let (_, ty) = self.declarator(base, false)?;
                    self.expect(")")?;
                    if !(ty.is_vector && ty.own_size().is_some() && self.skip("(")) {
                        let value = self.operand()?;
                        return Some(Place::Value(self.convert(value, ty)));
                    }
                    let lanes = self.lanes(")")?;
                    Place::Value(self.convert(lanes, ty))
                }
                None => self.sequence().filter(|_| self.skip(")"))?,
            },
            name if word.is_name() && self.skip("(") => {
                let arguments = self.list(")")?;
                Place::Value(self.call(name, arguments)?)
            }
            name if word.is_name() => {
                self.find(name).map_or_else(|| Place::Value(self.unknown_from([])), Place::Variable)
            }
            text => {
                // The fraction in `.5f`.
                let text = if text == "." { &self.take()?.text[..0] } else { text };
                let is_literal = |c: char| c.is_ascii_digit() || matches!(c, '"' | '\'');
                text.chars().next().is_none_or(is_literal).then_some(())?;
                Place::Value(integer(text).map_or_else(|| self.unknown_from([]), constant))
            }
        };
        self.postfix(place)
    }

    fn postfix(&mut self, mut place: Place) -> Option<Place> {
        while let operator @ ("[" | "." | "->" | "++" | "--") = self.peek() {
            self.take()?;
            place = match operator {
                "[" => {
                    let index = self.expression().filter(|_| self.skip("]"))?;
                    self.element(place, index)
                }
                "." => self.take().map(|name| self.member(place, &name.text))?,
                "->" => {
                    let pointer = self.take().map(|_| self.load(place))?;
                    self.pointee(pointer)
                }
                _ => Place::Value(self.count(place, operator).0),
            };
        }
        Some(place)
    }

    fn list(&mut self, end: &str) -> Option<Vec<Value>> {
        let mut values = Vec::new();
        while !self.skip(end) {
            values.push(self.assignment()?);
            (self.skip(",") || self.peek() == end).then_some(())?;
        }
        Some(values)
    }

    fn lanes(&mut self, end: &str) -> Option<Value> {
        Some(Value::Lanes(self.list(end)?.into_iter().map(|lane| self.number(lane)).collect()))
    }

    fn element(&mut self, array: Place, index: Value) -> Place {
        if let Place::Memory(pointer) = array {
            self.number(index);
            return Place::Memory(Pointer { address: self.unknown(), ..pointer });
        }
        let array = self.load(array);
        let pointer = self.operate("+", array, index);
        self.pointee(pointer)
    }

    fn member(&mut self, whole: Place, name: &str) -> Place {
        let lane =
            ["x s0", "y s1"].iter().position(|names| names.split(' ').any(|own| own == name));
        let value = match &whole {
            Place::Memory(_) => return whole,
            other => self.load(other.clone()),
        };
        let value = match (value, lane) {
            (Value::Lanes(lanes), Some(lane)) if lanes.len() > 1 => {
                Value::Number(lanes[lane].clone())
            }
            (other, _) => self.unknown_from([other]),
        };
        match whole {
            Place::Variable(index) | Place::Part(index, _) => Place::Part(index, value),
            _ => Place::Value(value),
        }
    }

    fn pointee(&mut self, value: Value) -> Place {
        match value {
            Value::Pointer(pointer) => Place::Memory(pointer),
            other => Place::Value(self.unknown_from([other])),
        }
    }

    fn address_of(&mut self, place: Place) -> Place {
        if let Place::Memory(pointer) = place {
            return Place::Value(Value::Pointer(pointer));
        }
        // Whoever gets the address may change what is there.
        let unknown = self.unknown_from([]);
        self.store(place, unknown);
        Place::Value(self.unknown_from([]))
    }

    /// The values before and after `++` or `--`.
    fn count(&mut self, place: Place, operator: &str) -> (Value, Value) {
        let old = self.load(place.clone());
        let one = Value::Number(Polynomial::constant(1.0));
        let new = self.operate(&operator[..1], old.clone(), one);
        self.store(place, new.clone());
        (old, new)
    }

    fn load(&mut self, place: Place) -> Value {
        match place {
            Place::Value(value) | Place::Part(_, value) => value,
            Place::Variable(index) => self.variables[index].value.clone(),
            // It may be an array in a struct, which stands for a pointer.
            Place::Memory(pointer) if pointer.element.is_none() => {
                self.unknown_from([Value::Pointer(pointer)])
            }
            Place::Memory(pointer) => {
                self.record(&pointer, false);
                self.unknown_from([])
            }
        }
    }

    fn store(&mut self, place: Place, value: Value) {
        if let Place::Variable(index) = place {
            return self.assign(index, value);
        }
        let unknown = self.unknown_from([value]);
        match place {
            Place::Part(index, _) => self.assign(index, unknown),
            Place::Memory(pointer) => self.record(&pointer, true),
            _ => {}
        }
    }
}

fn integer(text: &str) -> Option<f64> {
    let text = text.to_ascii_lowercase();
    let digits = text.trim_end_matches(['u', 'l']);
    let value = match digits.strip_prefix("0x") {
        Some(digits) => u32::from_str_radix(digits, 16),
        None => u32::from_str_radix(digits, if digits.starts_with('0') { 8 } else { 10 }),
    };
    value.ok().map(f64::from)
}
