//! Reads types, and converts values to them.

use super::interpreter::Interpreter;
use super::value::{Pointer, Type, Value};
use crate::pixel::VectorType;

const QUALIFIERS: &str = "const volatile restrict static inline extern register global local \
    constant private generic read_only write_only read_write";
const WITHOUT_SIZE: &str = "void bool sampler_t event_t image1d_t image2d_t image3d_t \
    image1d_buffer_t image1d_array_t image2d_array_t";

impl<'a> Interpreter<'a> {
    /// Takes nothing unless a type comes next.
    pub fn base_type(&mut self) -> Option<Type> {
        let start = self.rest;
        let found = self.specifiers();
        if found.is_none() {
            self.rest = start;
        }
        found
    }

    fn specifiers(&mut self) -> Option<Type> {
        self.qualifiers()?;
        let first = self.take()?;
        let integer = |size| Type { size, is_integer: true, ..Type::default() };
        let ty = match &*first.text {
            "signed" | "unsigned" => match VectorType::parse(self.peek()) {
                Some(_) => self.nested(Self::specifiers)?,
                None => integer(Some(4)),
            },
            "size_t" | "ptrdiff_t" | "intptr_t" | "uintptr_t" => integer(None),
            "struct" | "union" | "enum" => {
                self.qualifiers()?;
                if self.peek() != "{" {
                    self.take()?;
                }
                if self.peek() == "{" {
                    self.take_group()?;
                }
                Type::default()
            }
            name if WITHOUT_SIZE.split(' ').any(|own| own == name) => Type::default(),
            name if self.find(name).is_some() => return None,
            name => match VectorType::parse(name) {
                Some(ty) => Type {
                    is_integer: !ty.scalar.is_float(),
                    is_vector: ty.lanes > 1,
                    ..integer(Some(ty.size()))
                },
                None => *self.typedefs.get(name)?,
            },
        };
        // As in `long int`.
        self.skip("int");
        self.qualifiers()?;
        Some(Type { marks: ty.marks | first.marks, ..ty })
    }

    fn qualifiers(&mut self) -> Option<()> {
        loop {
            let word = self.peek().trim_matches('_');
            if self.skip("__attribute__") {
                self.take_group()?;
            } else if QUALIFIERS.split(' ').any(|own| own == word) {
                self.take()?;
            } else {
                return Some(());
            }
        }
    }

    /// The name is empty in a cast.
    pub fn declarator(&mut self, mut ty: Type, is_parameter: bool) -> Option<(&'a str, Type)> {
        while self.skip("*") {
            ty.pointers += 1;
            self.qualifiers()?;
        }
        let name = if self.rest.first()?.is_name() { &*self.take()?.text } else { "" };
        while self.peek() == "[" {
            self.take_group()?;
            ty = if is_parameter {
                Type { pointers: ty.pointers + 1, ..ty }
            } else {
                Type::default()
            };
        }
        self.qualifiers()?;
        Some((name, ty))
    }

    pub fn convert(&mut self, value: Value, ty: Type) -> Value {
        match value {
            Value::Pointer(pointer) if ty.pointers == 1 => {
                Value::Pointer(Pointer { element: ty.size, marks: ty.marks, ..pointer })
            }
            Value::Lanes(_) if ty.is_integer && ty.is_vector => value,
            Value::Test(_) if !ty.is_vector => value,
            Value::Number(_) if ty.is_integer && !ty.is_vector && ty.pointers == 0 => {
                Value::Number(self.number(value))
            }
            other => self.unknown_from([other]),
        }
    }
}
