//! The error of the public API, and how it is drawn.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

/// The result of anything here that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// Why a model or its inputs were refused. It displays each cause with its place in the model.
///
/// Tensors and their files give a [`TensorError`](crate::TensorError), which `?` turns into this.
#[derive(Clone)]
pub struct Error(pub(crate) Vec<Diagnostic>);

#[derive(Clone)]
pub(crate) struct Diagnostic {
    pub message: String,
    pub place: Option<Place>,
    pub is_out_of_memory: bool,
}

#[derive(Clone)]
pub(crate) struct Place {
    pub file: String,
    pub line_number: usize,
    pub line: String,
    /// In bytes from the start of the line.
    pub span: Range<usize>,
}

impl Diagnostic {
    pub fn in_one_line(&self) -> String {
        match &self.place {
            Some(place) => format!("{} (line {})", self.message, place.line_number),
            None => self.message.clone(),
        }
    }
}

impl Error {
    pub(crate) fn new(message: impl Into<String>) -> Self {
        Self(vec![Diagnostic { message: message.into(), place: None, is_out_of_memory: false }])
    }

    /// Whether the cause is that the process cannot have the memory.
    pub fn is_out_of_memory(&self) -> bool {
        self.0.iter().any(|cause| cause.is_out_of_memory)
    }

    pub(crate) fn render(&self, renderer: &Renderer) -> String {
        let render = |Diagnostic { message, place, .. }: &Diagnostic| {
            let mut group = Group::with_title(Level::ERROR.primary_title(message));
            if let Some(Place { file, line_number, line, span }) = place {
                let snippet = Snippet::source(line).path(file).line_start(*line_number);
                group =
                    group.element(snippet.annotation(AnnotationKind::Primary.span(span.clone())));
            }
            renderer.render(&[group])
        };
        self.0.iter().map(render).collect::<Vec<_>>().join("\n")
    }
}

impl From<hlo::Error> for Error {
    fn from(error: hlo::Error) -> Self {
        let hlo::Error { message, is_out_of_memory, .. } = error;
        Self(vec![Diagnostic { message, place: None, is_out_of_memory }])
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let text = self.render(&Renderer::plain());
        f.write_str(text.strip_prefix("error: ").unwrap_or(&text))
    }
}

/// As `Display`, so that `unwrap` and `?` in `main` show the snippet too.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}
