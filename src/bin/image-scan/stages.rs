//! Reads the chain of `image-scan apply`.

use std::str::FromStr;

use anyhow::{Context as _, Result, ensure};

use crate::catalogue::{Operation, Row, STAGES};

const EXAMPLES: &str = "\
Examples:
  image-scan apply 'gray | gaussian:5 | adaptive:31,5' page.jpg -o page.png
  image-scan apply 'gray | magnitude' photo.jpg -o edges.png --normalize
  image-scan apply 'gray | integral' scans/ -o sums/ --skip-existing";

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
    format!("Stages:{}\n\n{EXAMPLES}", lines.collect::<String>())
}

fn advice(mistyped: &str, table: &[Row]) -> String {
    let name = mistyped.split([' ', '=', '(']).next().unwrap_or(mistyped).to_lowercase();
    let scored = table.iter().map(|row| (strsim::jaro_winkler(&name, row.0), row));
    match scored.filter(|(likeness, _)| *likeness > 0.8).max_by(|a, b| a.0.total_cmp(&b.0)) {
        Some((_, nearest)) => format!("did you mean `{}`?", nearest.syntax()),
        None => {
            format!("the stages are: {}", Vec::from_iter(table.iter().map(Row::syntax)).join(", "))
        }
    }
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
        let row @ Row(name, parameters, _, construct) = table
            .iter()
            .find(|row| row.0 == given)
            .with_context(|| format!("there is no stage `{given}`; {}", advice(given, table)))?;
        let mistake = || format!("`{text}` does not fit the form `{}`", row.syntax());
        let takes_any = parameters.ends_with("...") && !values.is_empty();
        let count = |list: &str| list.split_terminator(',').count();
        let required = parameters.split_once('[').map_or(*parameters, |(required, _)| required);
        let counts = count(required)..=count(parameters);
        ensure!(takes_any || counts.contains(&values.len()), mistake());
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
    use opencv::core::{CV_8UC1, CV_8UC3, CV_16UC4, CV_32FC1};

    use super::*;
    use crate::alpha::{Effect, LastChannel};
    use crate::catalogue::Work;

    #[test]
    fn parameters_are_counted_and_handed_to_the_constructor() {
        let table = [Row("pair", "K,C", "", |values| {
            ensure!(values == ["3", "-5"], "got {values:?}");
            crate::catalogue::planned(Effect::Tone, cvcl::Stage::equalize_hist)
        })];
        let parse = |text| Stage::parse(text, &table).map(|s| s.name).map_err(|e| format!("{e:#}"));
        assert_eq!(parse("pair: 3, -5"), Ok("pair"));
        assert_eq!(parse("pair:3").unwrap_err(), "`pair:3` does not fit the form `pair:K,C`");
        assert!(parse("pair:3,x").unwrap_err().ends_with(r#"`pair:K,C`: got ["3", "x"]"#));
    }

    #[test]
    fn fuzzed_chains_are_planned_or_refused_with_a_reason() {
        let example =
            |row: &Row| row.syntax().replace("DEPTH", "32f").replace("AXIS,OP", "rows,sum");
        let fill =
            |text: String| text.replace("OP", "eq").replace("...", "2,1").replace("DX,DY", "1,0");
        let numbered = |text: String| {
            text.replace("[,HOW]", ",nearest")
                .replace("WEIGHT", "0.2")
                .replace(char::is_uppercase, "3")
        };
        let mut samples = Vec::from_iter(STAGES.iter().map(example).map(fill).map(numbered));
        samples.push(samples.join(" | "));
        assert!(samples.iter().all(|sample| sample.parse::<Chain>().is_ok()));
        let inputs =
            [CV_8UC1, CV_8UC3, CV_16UC4, CV_32FC1].map(|typ| cvcl::Stage::input(typ).unwrap());
        crate::fuzz::fuzz_text(&samples, |text| match text.parse::<Chain>() {
            Ok(Chain(stages)) => {
                assert_eq!(stages.len(), text.split('|').count());
                stages.iter().all(|stage| match &stage.operation.work {
                    Work::Planned(extend) => {
                        inputs
                            .iter()
                            .filter_map(|input| extend(input, LastChannel::Plain).ok())
                            .count()
                            > 0
                    }
                    Work::Alone(_) => true,
                })
            }
            Err(reason) => {
                assert!(reason.contains("stage") || reason.contains("the form"), "{reason}");
                false
            }
        });
    }
}
