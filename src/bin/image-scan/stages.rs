//! Reads the chain of `image-scan apply`.

use std::str::FromStr;

use anyhow::{Context as _, Result, ensure};

use crate::catalogue::{Operation, Row, STAGES};

impl Row {
    fn syntax(&self) -> String {
        let Self(name, parameters, ..) = self;
        if parameters.is_empty() { name.to_string() } else { format!("{name}:{parameters}") }
    }
}

/// The list of stages for `--help`.
pub fn help() -> String {
    let width = STAGES.iter().map(|row| row.syntax().len()).max().unwrap_or(0);
    let lines = STAGES.iter().map(|row| format!("\n  {:width$}  {}", row.syntax(), row.2));
    format!("Stages:{}", lines.collect::<String>())
}

#[derive(Clone)]
pub struct Stage {
    pub name: &'static str,
    pub operation: Operation,
}

impl Stage {
    fn parse(text: &str, table: &[Row]) -> Result<Self> {
        let (given, values) = match text.split_once(':') {
            Some((name, values)) => (name.trim(), values.split(',').map(str::trim).collect()),
            None => (text, Vec::new()),
        };
        ensure!(!given.is_empty(), "a stage is missing; write them as in 'gray | integral'");
        let row @ Row(name, parameters, _, construct) =
            table.iter().find(|row| row.0 == given).with_context(|| {
                let known: Vec<_> = table.iter().map(Row::syntax).collect();
                format!("there is no stage `{given}`; the stages are: {}", known.join(", "))
            })?;
        let mistake = || format!("`{text}` does not fit the form `{}`", row.syntax());
        let takes_any = parameters.ends_with("...") && !values.is_empty();
        ensure!(takes_any || values.len() == parameters.split_terminator(',').count(), mistake());
        Ok(Self { name, operation: construct(&values).with_context(mistake)? })
    }
}

/// One or more stages, in order.
#[derive(Clone)]
pub struct Chain(pub Vec<Stage>);

impl FromStr for Chain {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let stages = text.split('|').map(|stage| Stage::parse(stage.trim(), STAGES));
        stages.collect::<Result<_>>().map(Self).map_err(|error| format!("{error:#}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_are_counted_and_handed_to_the_constructor() {
        let table = [Row("pair", "K,C", "", |values| {
            ensure!(values == ["3", "-5"], "got {values:?}");
            crate::catalogue::planned(cvcl::Stage::equalize_hist)
        })];
        let parse = |text| Stage::parse(text, &table).map(|s| s.name).map_err(|e| format!("{e:#}"));
        assert_eq!(parse("pair: 3, -5"), Ok("pair"));
        assert_eq!(parse("pair:3").unwrap_err(), "`pair:3` does not fit the form `pair:K,C`");
        assert!(parse("pair:3,x").unwrap_err().ends_with(r#"`pair:K,C`: got ["3", "x"]"#));
    }
}
