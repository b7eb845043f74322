use std::collections::HashSet;

use model::quoted;
use toml::Spanned;

use super::{TomlFile, file};
use crate::{
    Error,
    sirens::{Threshold, program::Program},
};

pub fn program(source: &TomlFile, table: &Spanned<file::Program>) -> Result<Program, Error> {
    let file::Program { siren, command } = table.get_ref();
    let example = "`command` is a list such as [\"/usr/local/bin/horn\", \"--loud\"]";
    let (path, arguments) =
        command.split_first().ok_or_else(|| source.error(table.span(), example))?;
    let path =
        std::path::absolute(source.resolve(path.as_ref())).ok().filter(|path| path.is_file());
    let missing = || {
        source.error(
            table.span(),
            format!("there is no program {}; give its path", quoted(&command[0])),
        )
    };
    Ok(Program {
        siren: siren.clone(),
        path: path.ok_or_else(missing)?,
        arguments: arguments.into(),
    })
}

/// `sirens` are those that exist, if that is known.
pub fn threshold(
    source: &TomlFile,
    table: &Spanned<file::Threshold>,
    sirens: Option<&HashSet<String>>,
) -> Result<Threshold, Error> {
    let file::Threshold { quantity, unit, above, clear_below, stations, siren } =
        table.get_ref().clone();
    let (unit, clear_below) =
        (unit.unwrap_or(quantity.default_unit()), clear_below.unwrap_or(above - 0.1 * above.abs()));
    let cause = match (quantity.check_unit(unit), &siren) {
        (Err(invalid), _) => invalid.0,
        _ if !above.is_finite() || !clear_below.is_finite() || clear_below > above => {
            "`above` and `clear_below` are numbers, and `clear_below` is not the higher".into()
        }
        (_, Some(siren)) if siren.len() > model::limits::NAME_BYTES => {
            "a siren's name has at most 128 bytes".into()
        }
        (_, Some(siren)) if sirens.is_some_and(|sirens| !sirens.contains(siren)) => {
            format!("no coil and no [[program]] has the siren {}", quoted(siren))
        }
        _ => return Ok(Threshold { quantity, unit, above, clear_below, stations, siren }),
    };
    Err(source.error(table.span(), cause))
}
