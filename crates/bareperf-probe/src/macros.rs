//! The two probes.

/// Measures from here to the end of the block, however that is left.
///
/// | Form | |
/// |---|---|
/// | `scope!()` | Named after its function |
/// | `scope!("label")` | With a label, a constant `&str` that uses no generic parameter or `Self` |
/// | `scope!(in recorder)`, `scope!(in recorder, "label")` | With a [`RecorderRef`](crate::RecorderRef) of your own, or an `Option` of one |
///
/// Nested scopes are inclusive. Recursion counts every call, and time and events for the outermost.
/// A future that holds a scope across `.await` is not `Send`.
/// On a thread that is not attached, the hit is counted and nothing is measured.
#[macro_export]
macro_rules! scope {
    (in $recorder:expr $(, $label:expr)? $(,)?) => {
        $crate::__scope!(|| ::core::convert::Into::into($recorder), $($label)?)
    };
    ($($label:expr)? $(,)?) => {
        $crate::__scope!($crate::__private::current, $($label)?)
    };
}

/// Evaluates a condition once, counts how it fell, and returns it.
///
/// The forms are `branch!(condition)`, `branch!(condition, "label")`, and either with
/// `in recorder,` in front.
#[macro_export]
macro_rules! branch {
    (in $recorder:expr, $condition:expr $(, $label:expr)? $(,)?) => {
        $crate::__branch!(|| ::core::convert::Into::into($recorder), $condition, $($label)?)
    };
    ($condition:expr $(, $label:expr)? $(,)?) => {
        $crate::__branch!($crate::__private::current, $condition, $($label)?)
    };
}

#[cfg(feature = "enabled")]
mod enabled {
    #[doc(hidden)]
    #[macro_export]
    macro_rules! __site {
        ($kind:ident,) => { $crate::__site!(@ $kind, ::core::option::Option::None) };
        ($kind:ident, $label:expr) => { $crate::__site!(@ $kind, ::core::option::Option::Some($label)) };
        (@ $kind:ident, $label:expr) => {{
            fn bareperf_site() -> &'static str {
                ::core::any::type_name_of_val(&bareperf_site)
            }
            #[used]
            #[unsafe(link_section = "bareperf_sites_v1")]
            static BAREPERF_SITE: $crate::Site =
                $crate::Site::new($crate::SiteKind::$kind, bareperf_site, ::core::file!(), ::core::line!(), $label);
            &BAREPERF_SITE
        }};
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __scope {
        ($recorder:expr, $($label:expr)?) => {
            let scope = ::core::pin::pin!($crate::__private::Scope::idle());
            scope.enter($crate::__site!(Scope, $($label)?), $recorder);
        };
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __branch {
        ($recorder:expr, $condition:expr, $($label:expr)?) => {
            $crate::__private::count_branch($crate::__site!(Branch, $($label)?), $condition, $recorder)
        };
    }
}

/// The arguments are still checked, and count as used.
#[cfg(not(feature = "enabled"))]
mod disabled {
    #[doc(hidden)]
    #[macro_export]
    macro_rules! __scope {
        ($recorder:expr, $($label:expr)?) => {
            let _: &dyn ::core::ops::FnOnce() -> ::core::option::Option<$crate::RecorderRef> = &$recorder;
            $(const _: &str = $label;)?
            let _scope = $crate::__private::NoScope::default();
        };
    }

    #[doc(hidden)]
    #[macro_export]
    macro_rules! __branch {
        ($recorder:expr, $condition:expr, $($label:expr)?) => {{
            let condition: bool = $condition;
            $crate::__scope!($recorder, $($label)?);
            condition
        }};
    }
}
