//! A Parquet file, a group of rows at a time.

use std::{
    io::{self, Write},
    sync::Arc,
};

use parquet::{
    basic::{Compression, Encoding, LogicalType, Repetition, TimeUnit, Type as Physical},
    data_type::{ByteArray, ByteArrayType, DoubleType, Int64Type},
    errors::Result,
    file::{properties::WriterProperties, writer::SerializedFileWriter},
    schema::types::{ColumnPath, Type},
};

use super::{Cell, Kind, Output};

const GROUP_CELLS: usize = 1 << 20;

#[derive(Default)]
struct Column {
    texts: Vec<ByteArray>,
    times: Vec<i64>,
    numbers: Vec<f64>,
    /// For each row, whether it has a number.
    levels: Vec<i16>,
}

pub struct Parquet {
    writer: SerializedFileWriter<Output>,
    columns: Vec<(Kind, Column)>,
    rows: usize,
}

impl Parquet {
    pub fn new<'a>(
        out: Output,
        columns: impl Iterator<Item = &'a (String, Kind)> + Clone,
    ) -> Result<Self> {
        let (mut fields, mut properties) =
            (Vec::new(), WriterProperties::builder().set_compression(Compression::SNAPPY));
        for (name, kind) in columns.clone() {
            let (physical, logical, repetition) = match kind {
                Kind::Text => {
                    (Physical::BYTE_ARRAY, Some(LogicalType::String), Repetition::REQUIRED)
                }
                Kind::Number => (Physical::DOUBLE, None, Repetition::OPTIONAL),
                Kind::Time | Kind::Clock => {
                    let path = ColumnPath::from(vec![name.clone()]);
                    properties = properties.set_column_dictionary_enabled(path.clone(), false);
                    properties =
                        properties.set_column_encoding(path, Encoding::DELTA_BINARY_PACKED);
                    (
                        Physical::INT64,
                        Some(LogicalType::timestamp(true, TimeUnit::MILLIS)),
                        Repetition::REQUIRED,
                    )
                }
            };
            let field = Type::primitive_type_builder(name, physical).with_logical_type(logical);
            fields.push(Arc::new(field.with_repetition(repetition).build()?));
        }
        let schema = Type::group_type_builder("readings").with_fields(fields).build()?;
        let writer = SerializedFileWriter::new(out, schema.into(), properties.build().into())?;
        Ok(Self {
            writer,
            columns: columns.map(|own| (own.1, Column::default())).collect(),
            rows: 0,
        })
    }

    pub fn row(&mut self, cells: &[Cell]) -> Result<()> {
        let cells = cells.iter().filter(|cell| !matches!(cell, Cell::Clock(_)));
        for (cell, (_, column)) in cells.zip(&mut self.columns) {
            match *cell {
                Cell::Text(text) => column.texts.push(text.plain.clone().into()),
                Cell::Time(time) | Cell::Clock(time) => column.times.push(time),
                Cell::Number(number) => {
                    column.levels.push(number.is_finite().into());
                    column.numbers.extend(number.is_finite().then_some(number));
                }
            }
        }
        self.rows += 1;
        if self.rows * self.columns.len() >= GROUP_CELLS { self.end_group() } else { Ok(()) }
    }

    fn end_group(&mut self) -> Result<()> {
        let mut group = self.writer.next_row_group()?;
        for (kind, column) in &mut self.columns {
            let (Column { texts, times, numbers, levels }, mut out) = (
                std::mem::take(column),
                group.next_column()?.expect("the schema has every column"),
            );
            match kind {
                Kind::Text => out.typed::<ByteArrayType>().write_batch(&texts, None, None),
                Kind::Time | Kind::Clock => {
                    out.typed::<Int64Type>().write_batch(&times, None, None)
                }
                Kind::Number => {
                    out.typed::<DoubleType>().write_batch(&numbers, Some(&levels), None)
                }
            }?;
            out.close()?;
        }
        self.rows = 0;
        group.close().map(drop)
    }

    pub fn finish(mut self) -> io::Result<()> {
        if self.rows > 0 {
            self.end_group()?;
        }
        self.writer.into_inner()?.flush()
    }
}
