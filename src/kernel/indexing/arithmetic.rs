//! What operators and built-in functions give.

use super::interpreter::{Interpreter, MOST_LIMITS};
use super::value::{Pointer, Value};
use super::{Polynomial, Symbol};

impl Interpreter<'_> {
    pub fn operate(&mut self, operator: &str, first: Value, second: Value) -> Value {
        if let (Value::Number(a), Value::Number(b)) = (&first, &second)
            && let Some(value) = fold(operator, a.as_constant().zip(b.as_constant()))
        {
            return Value::Number(Polynomial::constant(value as f64));
        }
        match (operator, first, second) {
            ("+" | "-", Value::Pointer(pointer), Value::Number(count))
            | ("+", Value::Number(count), Value::Pointer(pointer)) => {
                let sign = if operator == "-" { -1.0 } else { 1.0 };
                Value::Pointer(self.moved(pointer, &count.scaled(sign)))
            }
            ("+" | "-", Value::Pointer(pointer), Value::Test(_)) => {
                Value::Pointer(Pointer { address: self.unknown(), ..pointer })
            }
            ("&&" | "||", first, second)
            | ("&" | "|", first @ Value::Test(_), second @ Value::Test(_)) => {
                let side = usize::from(operator.starts_with('|'));
                let mut limits = [Vec::new(), Vec::new()];
                for operand in [first, second] {
                    limits[side].append(&mut self.test(operand)[side]);
                }
                limits[side].truncate(MOST_LIMITS);
                Value::Test(limits)
            }
            (_, first, second) => {
                let (a, b) = (self.number(first), self.number(second));
                compare(operator, &a.minus(&b)).map(Value::Test).unwrap_or_else(|| {
                    let result = calculate(operator, &a, &b).filter(Polynomial::is_small);
                    Value::Number(result.unwrap_or_else(|| self.unknown()))
                })
            }
        }
    }

    fn moved(&mut self, pointer: Pointer, elements: &Polynomial) -> Pointer {
        let address =
            pointer.element.map(|size| pointer.address.plus(&elements.scaled(size as f64)));
        let address = address.filter(Polynomial::is_small).unwrap_or_else(|| self.unknown());
        Pointer { address, ..pointer }
    }

    pub fn test(&mut self, value: Value) -> [Vec<Polynomial>; 2] {
        match value {
            Value::Test(limits) => limits,
            Value::Number(number) => compare("!=", &number).unwrap_or_default(),
            Value::Pointer(_) | Value::Lanes(_) => Default::default(),
        }
    }

    pub fn negate(&mut self, value: Value) -> Value {
        if let Value::Number(_) = value {
            return self.operate("==", value, Value::Number(Polynomial::default()));
        }
        let [if_true, if_false] = self.test(value);
        Value::Test([if_false, if_true])
    }

    pub fn call(&mut self, name: &str, arguments: Vec<Value>) -> Option<Value> {
        match *self.outline.functions(name) {
            [function] => self.enter(function, arguments),
            [] => self.built_in(name, &arguments).or_else(|| Some(self.unknown_from(arguments))),
            _ => None,
        }
    }

    fn built_in(&mut self, name: &str, arguments: &[Value]) -> Option<Value> {
        use Value::Number;
        Some(match (name, arguments) {
            (_, [Number(axis)]) if name.starts_with("get_") => Number(self.work_item(name, axis)?),
            ("mul24", [a, b]) => self.operate("*", a.clone(), b.clone()),
            ("mad24", [a, b, c]) => {
                let product = self.operate("*", a.clone(), b.clone());
                self.operate("+", product, c.clone())
            }
            // Away from the edges, these change nothing.
            ("clamp", [Number(a), Number(low), Number(high)])
                if !low.varies() && !high.varies() =>
            {
                Number(a.clone())
            }
            ("min" | "max", [Number(a), Number(b)]) if a.varies() != b.varies() => {
                Number(if a.varies() { a } else { b }.clone())
            }
            ("convert_int" | "convert_uint", [value @ Number(_)]) => value.clone(),
            (_, [stored @ .., Number(index), Value::Pointer(pointer)]) => {
                let suffix =
                    name.strip_prefix(if stored.is_empty() { "vload" } else { "vstore" })?;
                let lanes = suffix.strip_prefix("_half").unwrap_or(suffix);
                let lanes = if lanes.is_empty() { 1 } else { lanes.parse::<u8>().ok()? };
                let pointer = self.moved(pointer.clone(), &index.scaled(lanes.into()));
                self.record(&pointer, !stored.is_empty());
                self.unknown_from(stored.to_vec())
            }
            _ => return None,
        })
    }

    fn work_item(&mut self, name: &str, axis: &Polynomial) -> Option<Polynomial> {
        let axis = axis.as_constant().and_then(|axis| u8::try_from(axis).ok()).filter(|&a| a < 3);
        self.asks_for_y |= name.ends_with("_id") && axis.is_none_or(|axis| axis == 1);
        let axis = axis?;
        let [id, group] = [Symbol::Id(axis), Symbol::GroupId(axis)].map(Polynomial::of);
        let group_size = match self.group {
            Some(group) => Polynomial::constant(group[usize::from(axis)] as f64),
            None => Polynomial::of(Symbol::LocalSize(axis)),
        };
        match name {
            "get_global_id" => Some(id),
            "get_global_size" => Some(Polynomial::of(Symbol::GlobalSize(axis))),
            "get_group_id" => Some(group),
            "get_local_size" => Some(group_size),
            "get_local_id" => Some(id.minus(&group.times(&group_size))),
            _ => None,
        }
    }
}

fn fold(operator: &str, operands: Option<(i64, i64)>) -> Option<i64> {
    let (a, b) = operands?;
    let value = match operator {
        "/" => a.checked_div(b)?,
        "%" => a.checked_rem(b)?,
        ">>" => a.checked_shr(b.try_into().ok()?)?,
        "&" => a & b,
        "|" => a | b,
        "^" => a ^ b,
        "&&" => (a != 0 && b != 0).into(),
        "||" => (a != 0 || b != 0).into(),
        "==" => (a == b).into(),
        "!=" => (a != b).into(),
        "<" => (a < b).into(),
        "<=" => (a <= b).into(),
        ">" => (a > b).into(),
        ">=" => (a >= b).into(),
        _ => return None,
    };
    Some(value)
}

/// The limits that follow from comparing `difference` with zero, if that is true and if false.
fn compare(operator: &str, difference: &Polynomial) -> Option<[Vec<Polynomial>; 2]> {
    let (at_most, at_least) = (difference.clone(), difference.scaled(-1.0));
    let strictly = |limit: &Polynomial| vec![limit.plus(&Polynomial::constant(1.0))];
    Some(match operator {
        "<" => [strictly(&at_most), vec![at_least]],
        ">=" => [vec![at_least], strictly(&at_most)],
        ">" => [strictly(&at_least), vec![at_most]],
        "<=" => [vec![at_most], strictly(&at_least)],
        "==" => [vec![at_most, at_least], Vec::new()],
        "!=" => [Vec::new(), vec![at_most, at_least]],
        _ => return None,
    })
}

fn calculate(operator: &str, a: &Polynomial, b: &Polynomial) -> Option<Polynomial> {
    let power = || b.as_constant().filter(|bits| (0..31).contains(bits)).map(|bits| 1 << bits);
    match operator {
        "+" => Some(a.plus(b)),
        "-" => Some(a.minus(b)),
        "*" => Some(a.times(b)),
        "<<" => Some(a.scaled(power()? as f64)),
        ">>" => divide(a, power()?),
        "/" => b.as_constant().map_or_else(|| quotient(a, b), |divisor| divide(a, divisor)),
        "%" => Some(a.minus(&quotient(a, b)?.times(b))),
        _ => None,
    }
}

/// A parameter is taken to divide evenly, as a step does. An id does not.
fn divide(dividend: &Polynomial, divisor: i64) -> Option<Polynomial> {
    let divisor = (divisor > 0).then_some(divisor as f64)?;
    let terms = dividend.terms().map(|(symbols, coefficient)| {
        let has_parameter = symbols.iter().any(|symbol| matches!(symbol, Symbol::Parameter(_)));
        let mark = (coefficient % divisor != 0.0).then_some(Symbol::Divided);
        (has_parameter || mark.is_none())
            .then(|| (symbols.iter().copied().chain(mark).collect(), coefficient / divisor))
    });
    terms.collect::<Option<Vec<_>>>().map(Polynomial::sum)
}

fn quotient(dividend: &Polynomial, divisor: &Polynomial) -> Option<Polynomial> {
    let (&[symbol @ Symbol::Parameter(index)], _) = divisor.terms().next()? else { return None };
    (*dividend == Polynomial::of(Symbol::Id(0)) && *divisor == Polynomial::of(symbol))
        .then(|| Polynomial::of(Symbol::Quotient(index)))
}
