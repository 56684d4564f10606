//! The results, as a table and as JSON.

use std::path::Path;

use anyhow::Result;
use cvcl::{Context, Device};
use serde::Serialize;

/// Microseconds a call.
#[derive(Serialize)]
pub struct Row {
    pub name: String,
    pub workload: String,
    pub cvcl: f64,
    pub t_api: Option<f64>,
    pub mat: Option<f64>,
    pub nvidia: Option<f64>,
    pub copy: f64,
    /// With any compiling, or loading from the cache.
    pub first_call: f64,
    /// Device memory that the call keeps for reuse.
    pub scratch_bytes: usize,
}

#[derive(Serialize)]
struct Figure {
    name: String,
    value: f64,
    unit: &'static str,
}

#[derive(Serialize)]
pub struct Report {
    device: Device,
    opencv: String,
    rows: Vec<Row>,
    figures: Vec<Figure>,
}

impl Report {
    pub fn new(ctx: &Context) -> Result<Self> {
        let (device, opencv) = (ctx.device().clone(), opencv::core::get_version_string()?);
        println!("{device}, driver {}, OpenCV {opencv}", device.driver_version);
        Ok(Self { device, opencv, rows: Vec::new(), figures: Vec::new() })
    }

    pub fn heading(&self, workload: &dyn std::fmt::Display) {
        println!("\n{workload}, microseconds a call\n");
        println!(
            "| {:36} |    cvcl |   T-API |     Mat | NPP,CUB |    copy | scratch MB |",
            "work"
        );
        println!("|{:-<38}|{}-----------:|", "", "--------:|".repeat(5));
    }

    pub fn row(&mut self, row: Row) {
        let cell = |time: Option<f64>| match time {
            Some(time) => format!("{time:7.0$}", usize::from(time < 100.0)),
            None => " ".repeat(7),
        };
        let cells = [Some(row.cvcl), row.t_api, row.mat, row.nvidia, Some(row.copy)].map(cell);
        let scratch = row.scratch_bytes as f64 / 1e6;
        println!("| {:36} | {} | {scratch:10.1} |", row.name, cells.join(" | "));
        self.rows.push(row);
    }

    pub fn rows(&self) -> &[Row] {
        &self.rows
    }

    pub fn figure(&mut self, name: &str, value: f64, unit: &'static str) {
        if self.figures.is_empty() {
            println!();
        }
        println!("{name:60} {value:10.2} {unit}");
        self.figures.push(Figure { name: name.into(), value, unit });
    }

    pub fn save(&self, path: &Path) -> Result<()> {
        path.parent().map_or(Ok(()), std::fs::create_dir_all)?;
        std::fs::write(path, serde_json::to_string_pretty(self)?)?;
        println!("\nJSON: {}", path.display());
        Ok(())
    }
}
