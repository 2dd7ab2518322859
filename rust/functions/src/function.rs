//! One entry of the table.

use presto_sketches::{Kind, Result};

use crate::answer::{Answers, Sink, Type};
use crate::argument::Argument;
use crate::block::Block;

/// A SQL function.
#[derive(Clone, Copy)]
pub struct Function {
    /// Its name.
    pub name: &'static str,
    /// Presto's name, where that is unambiguous and so works here too. It may be the function's own.
    pub alias: Option<&'static str>,
    /// The call in Presto, if it has one.
    pub presto: &'static str,
    /// An aggregate takes all of these, or none.
    pub parameters: &'static [Argument],
    /// The optional ones come last.
    pub arguments: &'static [Argument],
    /// What it gives, in plain text.
    pub description: &'static str,
    /// A query and its result, which the tests run.
    pub example: (&'static str, &'static str),
    /// What it does.
    pub body: Body,
}

/// Answers each row of a block.
pub type Run = for<'a> fn(&Block<'a>, &mut Answers, &mut Sink<'_>) -> Result<()>;

/// What a function does. A host runs an aggregate through its kind's [`Sketch`](presto_sketches::Sketch).
#[derive(Clone, Copy)]
pub enum Body {
    /// One answer for each row.
    Scalar(Type, Run),
    /// An aggregate from values to a sketch.
    Build,
    /// An aggregate from values to a count.
    Count,
    /// An aggregate from sketches to their union.
    Union,
}

impl Function {
    /// An aggregate from values to a sketch, for an entry to fill in.
    pub(crate) const BUILD: Self = Self {
        name: "",
        alias: None,
        presto: "",
        parameters: &[],
        arguments: &[],
        description: "",
        example: ("", ""),
        body: Body::Build,
    };

    /// The same for a count.
    pub(crate) const COUNT: Self = Self { body: Body::Count, ..Self::BUILD };

    /// The same for a union.
    pub(crate) const UNION: Self =
        Self { arguments: &[Argument::SKETCHES_TO_UNITE], body: Body::Union, ..Self::BUILD };

    /// Whether it is an aggregate of values, and not of sketches.
    pub fn is_building(&self) -> bool {
        matches!(self.body, Body::Build | Body::Count)
    }

    /// Whether there is also a function with `By` appended, which takes the GROUP BY key as its second argument. An
    /// official server would otherwise hold all that these aggregates read.
    pub fn has_keyed_form(&self, kind: Kind) -> bool {
        match self.body {
            Body::Union => true,
            Body::Build => matches!(kind, Kind::TDigest | Kind::QDigest),
            Body::Count | Body::Scalar(..) => false,
        }
    }

    /// The type of its result.
    pub fn result(&self) -> Type {
        match self.body {
            Body::Scalar(result, _) => result,
            Body::Count => Type::Count,
            Body::Build | Body::Union => Type::Sketch,
        }
    }

    /// Such as `prestoHLL([max_standard_error])(x)`.
    pub fn syntax(&self) -> String {
        let item = |(index, argument): (usize, &Argument)| {
            let item = format!("{}{}", if index == 0 { "" } else { ", " }, argument.name);
            if argument.is_optional { format!("[{item}]") } else { item }
        };
        let parameters: Vec<&str> = self.parameters.iter().map(|it| it.name).collect();
        let parameters =
            if parameters.is_empty() { String::new() } else { format!("([{}])", parameters.join(", ")) };
        format!(
            "{}{parameters}({})",
            self.name,
            self.arguments.iter().enumerate().map(item).collect::<String>()
        )
    }
}

/// A [`Function`] with the arguments, the result and the code of a closure. Each argument is an
/// [`Input`](crate::block::Input), and the result an [`Output`](crate::answer::Output). A row with a NULL argument or no
/// sketch has no answer. The loop is compiled for each function.
macro_rules! scalar {
    (|$($name:ident: $input:ty),*| -> $output:ty $body:block) => {
        $crate::Function {
            arguments: const { &[$($crate::argument::Argument::of::<$input>(stringify!($name))),*] },
            body: $crate::Body::Scalar(<$output as $crate::answer::Output>::TYPE, |block, answers, sink| {
                let mut columns = block.columns.iter();
                $(let mut $name = $crate::block::Reader::<$input>::new(columns.next(), block);)*
                for row in 0..block.rows {
                    if !($($name.is_absent(row))||*) {
                        $(let $name = $name.read(row)?;)*
                        let answer: $output = $body;
                        $crate::answer::Output::write(answer, &mut answers.bytes);
                    }
                    if !answers.end_row(0 $(+ $name.size(row))*, sink) {
                        return Ok(());
                    }
                }
                answers.flush(sink);
                Ok(())
            }),
            ..$crate::Function::BUILD
        }
    };
}

pub(crate) use scalar;
