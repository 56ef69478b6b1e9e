//! Which of a message's files go to which parameter. It never guesses.

use super::Problem;
use crate::agent::card::shortened;
use crate::agent::contract::FileParameter;
use crate::protocol::{Error, ErrorKind, FILE_PARAMETER, File, Part, Violation, media_type_matches};
use serde_json::{Value, json};

/// The files that a method takes.
#[derive(Default)]
pub struct Files {
    pub parameters: Vec<FileParameter>,
    /// Media types, which may have wildcards.
    pub accepts: Vec<String>,
}

impl Files {
    /// Refuses a file of a type that `taker` does not take. With parameters, [`Self::give`] says so by name instead.
    pub fn check_types<'a>(
        &self,
        taker: impl Fn() -> String,
        mut files: impl Iterator<Item = &'a Part>,
    ) -> Result<(), Error> {
        let Some(refused) = files.find(|file| self.parameters.is_empty() && !self.accept(file)) else { return Ok(()) };
        let takes = match self.accepts.is_empty() {
            true => "no files".into(),
            false => format!("only files of type {}", self.accepts.join(", ")),
        };
        let (taker, refused) = (taker(), shortened(refused.file_type(), 100));
        Err(ErrorKind::ContentTypeNotSupported
            .because(format!("{taker} takes {takes}, but the message has one of type {refused:?}.")))
    }

    fn accept(&self, file: &Part) -> bool {
        self.accepts.iter().any(|pattern| media_type_matches(pattern, file.file_type()))
    }

    /// Adds the files to an object that holds the method's other parameters.
    pub fn give(&self, mut object: Value, files: &[&Part]) -> Result<Value, Problem> {
        if self.parameters.is_empty() {
            return Ok(object);
        }
        let places = files.iter().map(|file| self.parameter_of(file)).collect::<Result<Vec<_>, _>>()?;
        for (place, parameter) in self.parameters.iter().enumerate() {
            let own: Vec<_> =
                files.iter().zip(&places).filter(|(_, of)| **of == place).map(|(file, _)| *file).collect();
            let is_in_json = object.get(&parameter.name).is_some();
            if is_in_json {
                Err("must be sent as a file part, not in the JSON".into())
            } else {
                self.check(parameter, &own)
            }
            .map_err(|description| Violation { field: parameter.name.clone(), description })?;
            let own: Vec<_> = own.into_iter().filter_map(File::of).collect();
            match own.first() {
                _ if parameter.is_list => object[&parameter.name] = json!(own),
                Some(only) => object[&parameter.name] = json!(only),
                None => {}
            }
        }
        Ok(object)
    }

    fn parameter_of(&self, file: &Part) -> Result<usize, Violation> {
        let label = file.metadata.get(FILE_PARAMETER).filter(|label| !label.is_null());
        let place = match label {
            Some(label) => self.parameters.iter().position(|own| label.as_str().map(str::trim) == Some(&own.name)),
            None => Some(0).filter(|_| self.parameters.len() == 1),
        };
        place.ok_or_else(|| {
            let names: Vec<_> = self.parameters.iter().map(|parameter| format!("{:?}", parameter.name)).collect();
            let description = format!("must say which parameter each file is for: {}", names.join(" or "));
            Violation { field: format!("message.parts.metadata.{FILE_PARAMETER}"), description }
        })
    }

    fn check(&self, parameter: &FileParameter, files: &[&Part]) -> Result<(), String> {
        let count = files.len() as u64;
        if let Some(refused) = files.iter().find(|file| !self.accept(file)) {
            return Err(format!("must be {}, not {:?}", self.wanted(parameter), shortened(refused.file_type(), 100)));
        }
        if count < parameter.least || parameter.most.is_some_and(|most| count > most) {
            let found = if count == 0 { "none".into() } else { count.to_string() };
            return Err(format!("must be {}, but the message has {found}", self.wanted(parameter)));
        }
        Ok(())
    }

    /// As in `one file part of type application/pdf`.
    pub fn wanted(&self, parameter: &FileParameter) -> String {
        let count = match (parameter.least, parameter.most) {
            (1, Some(1)) => "one file part".into(),
            (0, Some(1)) => "at most one file part".into(),
            (0, None) => "file parts".into(),
            (least, None) => format!("{least} or more file parts"),
            (least, Some(most)) => format!("from {least} to {most} file parts"),
        };
        if self.accepts == ["*/*"] { count } else { format!("{count} of type {}", self.accepts.join(" or ")) }
    }
}
