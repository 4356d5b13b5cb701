//! Names as programmers wrote them.

use std::collections::HashMap;
use std::sync::Arc;

/// Many places lie in each function, so each name is worked out once, and shared.
#[derive(Debug, Default)]
pub(super) struct Demangler(HashMap<String, Arc<str>>);

impl Demangler {
    pub(super) fn name(&mut self, mangled: &str) -> Arc<str> {
        if let Some(name) = self.0.get(mangled) {
            return Arc::clone(name);
        }
        let name: Arc<str> = addr2line::demangle_auto(mangled.into(), None).into();
        self.0.insert(mangled.into(), Arc::clone(&name));
        name
    }
}
