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
        // Any other name could pass for a C++ type, as `f` does for `float`.
        let is_mangled = mangled.starts_with("_Z") || mangled.starts_with("_R");
        let name: Arc<str> = if is_mangled {
            addr2line::demangle_auto(mangled.into(), None).into()
        } else {
            mangled.into()
        };
        self.0.insert(mangled.into(), Arc::clone(&name));
        name
    }
}
