//! Finding a span's key and its tag among its fields.

use std::fmt::Debug;

use tracing::field::{Field, Visit};

/// The names of the fields.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Chosen {
    pub(crate) key: Option<&'static str>,
    pub(crate) tag: Option<&'static str>,
}

#[derive(Debug, Default)]
pub(crate) struct Values {
    chosen: Chosen,
    pub(crate) key: Option<String>,
    pub(crate) tag: Option<u64>,
}

impl Chosen {
    pub(crate) fn find(self, show_fields: impl FnOnce(&mut dyn Visit)) -> Values {
        let mut values = Values { chosen: self, ..Values::default() };
        if self.key.or(self.tag).is_some() {
            show_fields(&mut values);
        }
        values
    }
}

impl Values {
    pub(crate) fn is_empty(&self) -> bool {
        self.key.is_none() && self.tag.is_none()
    }

    fn record(&mut self, field: &Field, text: impl FnOnce() -> String) {
        let [is_key, is_tag] =
            [self.chosen.key, self.chosen.tag].map(|name| name == Some(field.name()));
        if !is_key && !is_tag {
            return;
        }
        let text = text();
        if is_tag {
            self.tag = text.parse().ok();
        }
        if is_key {
            self.key = Some(text);
        }
    }
}

impl Visit for Values {
    /// This leaves out the quotes that `Debug` would add.
    fn record_str(&mut self, field: &Field, value: &str) {
        self.record(field, || value.to_owned());
    }

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record(field, || format!("{value:?}"));
    }
}
