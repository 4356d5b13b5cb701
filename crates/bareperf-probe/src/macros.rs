//! The probes.

/// Measures from here to the end of the block, however that is left.
///
/// ```
/// use bareperf_probe::scope;
///
/// const OPCODES: [&str; 3] = ["load", "add", "jump"];
///
/// fn step(opcode: usize, request: u64) {
///     scope!("step", tag = request);
///     scope!("dispatch", keys = OPCODES, key = opcode, one_in = 100);
/// }
/// ```
///
/// | Form | |
/// |---|---|
/// | `scope!()` | Named after its function |
/// | `scope!("label")` | With a label, a constant `&str` that uses no generic parameter or `Self` |
/// | `scope!(["small", "large"][class])` | A row for each label, chosen by a `usize` |
/// | `scope!(in recorder)`, `scope!(in recorder, "label")` | With a [`RecorderRef`](crate::RecorderRef) of your own, or an `Option` of one |
///
/// These options may follow, in any order:
///
/// | Option | |
/// |---|---|
/// | `keys = 256, key = index` | A row for each `usize` below a constant, and one for all others |
/// | `keys = NAMES, key = index` | The same, with a constant array or slice of names |
/// | `site = site` | A site from [`Site::register`](crate::Site::register), in place of a label |
/// | `tag = id` | A `u64` that is shown with the slowest calls and in the trace |
/// | `one_in = n` | Counts every call, but measures only one in this constant `u32`, chosen at random |
///
/// Nested scopes are inclusive. Recursion counts every call, and time and events for the outermost;
/// but with `one_in` each chosen call is measured by itself, as a [`region!`](crate::region) is.
/// It is a statement; for a value that ends the call, use [`region!`](crate::region).
/// A future that holds a scope across `.await` is not `Send`, and the scope's figures are marked as
/// partial; use [`scoped!`](crate::scoped) there.
/// On a thread that is not attached, the hit is counted and nothing is measured.
#[macro_export]
macro_rules! scope {
    ($(in $recorder:expr,)? [$($key:expr),+ $(,)?][$index:expr] $(, $($options:tt)*)?) => {
        $crate::__probe!(__scope [$($recorder)?] [] keys = [$($key),+], key = $index, $($($options)*)?)
    };
    (in $recorder:expr, $option:ident = $($options:tt)+) => {
        $crate::__probe!(__scope [$recorder] [] $option = $($options)+)
    };
    ($option:ident = $($options:tt)+) => {
        $crate::__probe!(__scope [] [] $option = $($options)+)
    };
    (in $recorder:expr $(, $label:expr)? $(,)?) => {
        $crate::__probe!(__scope [$recorder] [$($label)?])
    };
    ($($label:expr)? $(,)?) => {
        $crate::__probe!(__scope [] [$($label)?])
    };
    ($(in $recorder:expr,)? $label:expr, $($options:tt)+) => {
        $crate::__probe!(__scope [$($recorder)?] [$label] $($options)+)
    };
}

/// Begins a call, and gives a [`Region`](crate::Region) that ends it. It has the forms and the options
/// of [`scope!`](crate::scope).
///
/// ```
/// use bareperf_probe::region;
///
/// let mut parsing = region!("parse");
/// let id = "17".parse()?;
/// parsing.tag(id);
/// parsing.end();
/// # Ok::<(), std::num::ParseIntError>(())
/// ```
///
/// Each region is measured by itself, so those of one site may overlap. Whatever falls within two of
/// them is in the site's total twice; use a scope for a function that calls itself.
#[macro_export]
macro_rules! region {
    ($(in $recorder:expr,)? [$($key:expr),+ $(,)?][$index:expr] $(, $($options:tt)*)?) => {
        $crate::__probe!(__region [$($recorder)?] [] keys = [$($key),+], key = $index, $($($options)*)?)
    };
    (in $recorder:expr, $option:ident = $($options:tt)+) => {
        $crate::__probe!(__region [$recorder] [] $option = $($options)+)
    };
    ($option:ident = $($options:tt)+) => {
        $crate::__probe!(__region [] [] $option = $($options)+)
    };
    (in $recorder:expr $(, $label:expr)? $(,)?) => {
        $crate::__probe!(__region [$recorder] [$($label)?])
    };
    ($($label:expr)? $(,)?) => {
        $crate::__probe!(__region [] [$($label)?])
    };
    ($(in $recorder:expr,)? $label:expr, $($options:tt)+) => {
        $crate::__probe!(__region [$($recorder)?] [$label] $($options)+)
    };
}

/// Wraps a future so that its whole cost goes to a site, as one call. Each poll is measured, and so is
/// the drop, on whichever threads they happen. The result is `Send` if the future is.
///
/// ```
/// use bareperf_probe::scoped;
///
/// # async fn handle(_: u64) {}
/// async fn serve(request: u64, kind: usize) {
///     scoped!("request", handle(request), tag = request).await;
///     scoped!(["read", "write"][kind], handle(request)).await;
/// }
/// ```
///
/// It takes a label, a list of labels or `site = site`, then the future, and then the options `keys`,
/// `key` and `tag` of [`scope!`](crate::scope). Those are evaluated before the future.
///
/// The cost includes the futures that it awaits, but not the tasks that it spawns. Each is measured by
/// itself, so one that awaits another of the same site puts that in the site's total twice.
#[macro_export]
macro_rules! scoped {
    ([$($key:expr),+ $(,)?][$index:expr], $future:expr $(, $($options:tt)*)?) => {
        $crate::__probe!(__scoped [$future] [] keys = [$($key),+], key = $index, $($($options)*)?)
    };
    (site = $site:expr, $future:expr $(, $($options:tt)*)?) => {
        $crate::__probe!(__scoped [$future] [] site = $site, $($($options)*)?)
    };
    ($label:expr, $future:expr $(, $($options:tt)*)?) => {
        $crate::__probe!(__scoped [$future] [$label] $($($options)*)?)
    };
}

/// Evaluates a condition once, counts how it fell, and returns it.
///
/// The forms are `branch!(condition)`, `branch!(condition, "label")`, and either with
/// `in recorder,` in front.
#[macro_export]
macro_rules! branch {
    (in $recorder:expr, $condition:expr $(, $label:expr)? $(,)?) => {
        $crate::__branch!([$recorder] [$($label)?] $condition)
    };
    ($condition:expr $(, $label:expr)? $(,)?) => {
        $crate::__branch!([] [$($label)?] $condition)
    };
}

/// Sorts the options into brackets, in the order site, keys, key, one_in and tag.
#[doc(hidden)]
#[macro_export]
macro_rules! __probe {
    (@ $given:tt [] $keys:tt $key:tt $one_in:tt $tag:tt site = $value:expr $(, $($rest:tt)*)?) => {
        $crate::__probe!(@ $given [$value] $keys $key $one_in $tag $($($rest)*)?)
    };
    (@ $given:tt $site:tt [] $key:tt $one_in:tt $tag:tt keys = $value:expr $(, $($rest:tt)*)?) => {
        $crate::__probe!(@ $given $site [$value] $key $one_in $tag $($($rest)*)?)
    };
    (@ $given:tt $site:tt $keys:tt [] $one_in:tt $tag:tt key = $value:expr $(, $($rest:tt)*)?) => {
        $crate::__probe!(@ $given $site $keys [$value] $one_in $tag $($($rest)*)?)
    };
    (@ $given:tt $site:tt $keys:tt $key:tt [] $tag:tt one_in = $value:expr $(, $($rest:tt)*)?) => {
        $crate::__probe!(@ $given $site $keys $key [$value] $tag $($($rest)*)?)
    };
    (@ $given:tt $site:tt $keys:tt $key:tt $one_in:tt [] tag = $value:expr $(, $($rest:tt)*)?) => {
        $crate::__probe!(@ $given $site $keys $key $one_in [$value] $($($rest)*)?)
    };
    (@ ($probe:ident $recorder:tt $label:tt) $site:tt $keys:tt $key:tt $one_in:tt $tag:tt) => {
        $crate::$probe!($crate::__site!(Scope $label $site $keys $key), $recorder $one_in $tag)
    };
    (@ $($rest:tt)+) => {
        ::core::compile_error!("a probe's options are `site`, `keys`, `key`, `one_in` and `tag`, each at most once")
    };
    ($probe:ident $recorder:tt $label:tt $($options:tt)*) => {
        $crate::__probe!(@ ($probe $recorder $label) [] [] [] [] [] $($options)*)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __site {
    ($kind:ident $label:tt [] [] []) => {
        $crate::__static_site!($kind $label)
    };
    ($kind:ident $label:tt [] [$keys:expr] [$key:expr]) => {
        $crate::__static_site!($kind $label $keys, $key)
    };
    ($kind:ident [] [$site:expr] [] []) => {
        $site
    };
    ($kind:ident $label:tt [] $keys:tt $key:tt) => {
        ::core::compile_error!("`keys` and `key` go together, as in `keys = 256, key = index`")
    };
    ($($rest:tt)+) => {
        ::core::compile_error!("a probe with `site` has no label and no keys")
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __option {
    () => {
        ::core::option::Option::None
    };
    ($value:expr) => {
        ::core::option::Option::Some($value)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __recorder {
    () => {
        $crate::__private::current
    };
    ($recorder:expr) => {
        || ::core::convert::Into::into($recorder)
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __region {
    ($site:expr, [$($recorder:expr)?] [$($one_in:expr)?] [$($tag:expr)?] $($is_held:expr)?) => {
        $crate::Region::begin(
            $site,
            $crate::__option!($(const { $one_in })?),
            $crate::__option!($($tag)?),
            false $(|| $is_held)?,
            $crate::__recorder!($($recorder)?),
        )
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __scope {
    (@ $is_held:expr, $site:expr, [$($recorder:expr)?] [] [$($tag:expr)?]) => {
        $crate::__private::Scope::enter(
            $site,
            $crate::__option!($($tag)?),
            $is_held,
            $crate::__recorder!($($recorder)?),
        )
    };
    (@ $is_held:expr, $($sampled:tt)+) => {
        $crate::__region!($($sampled)+ $is_held)
    };
    ($($arguments:tt)+) => {
        let nothing = ();
        let byte = ::core::mem::MaybeUninit::uninit();
        let _scope = $crate::__scope!(@ $crate::__private::is_held_across_await(&nothing, &byte), $($arguments)+);
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __scoped {
    ($site:expr, [$future:expr] [] [$($tag:expr)?]) => {
        $crate::Scoped::new($site, $crate::__option!($($tag)?), $future)
    };
    ($($rest:tt)+) => {
        ::core::compile_error!("a future has no option `one_in`")
    };
}

#[doc(hidden)]
#[macro_export]
macro_rules! __branch {
    ([$($recorder:expr)?] $label:tt $condition:expr) => {
        $crate::__private::count_branch(
            $crate::__static_site!(Branch $label),
            $condition,
            $crate::__recorder!($($recorder)?),
        )
    };
}

#[cfg(feature = "enabled")]
#[doc(hidden)]
#[macro_export]
macro_rules! __static_site {
    (@ $name:ident: $type:ty = $kind:ident [$($label:expr)?] $($method:tt)*) => {{
        fn bareperf_site() -> &'static str {
            ::core::any::type_name_of_val(&bareperf_site)
        }
        #[used]
        #[unsafe(link_section = "bareperf_sites_v2")]
        static $name: $type = $crate::Site::new(
            $crate::SiteKind::$kind,
            bareperf_site,
            ::core::file!(),
            ::core::line!(),
            $crate::__option!($($label)?),
        )$($method)*;
        &$name
    }};
    ($kind:ident $label:tt) => {
        $crate::__static_site!(@ BAREPERF_SITE: $crate::Site = $kind $label)
    };
    ($kind:ident $label:tt $keys:expr, $key:expr) => {
        $crate::__private::site_of_key(
            $crate::__static_site!(
                @ BAREPERF_SITES: [$crate::Site; $crate::__private::Keys($keys).list().0 + 1] =
                $kind $label.for_keys($crate::__private::Keys($keys).list().1)
            ),
            $key,
        )
    };
}

/// The arguments are still checked, and count as used.
#[cfg(not(feature = "enabled"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __static_site {
    ($kind:ident [$($label:expr)?] $($keys:expr, $key:expr)?) => {{
        $(const _: &str = $label;)?
        $(
            const _: usize = $crate::__private::Keys($keys).list().0;
            let _: usize = $key;
        )?
        &$crate::__private::INERT_SITE
    }};
}
