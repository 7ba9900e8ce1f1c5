//! A form's fields. Each shows again what `typed` holds under its name.

use leptos::prelude::*;

use crate::Address;

/// A field of a search.
#[component]
pub fn Field<'a>(
    typed: &'a Address,
    label: &'static str,
    name: &'static str,
    #[prop(optional)] hint: &'static str,
) -> impl IntoView {
    view! { <label>{label}<input name=name value=typed.get(name) placeholder=hint/></label> }
}

/// A field of a form that changes something.
#[component]
pub fn Input<'a>(
    typed: &'a Address,
    label: &'static str,
    name: &'static str,
    #[prop(default = "text")] kind: &'static str,
    #[prop(optional)] hint: Option<&'static str>,
    #[prop(optional)] optional: bool,
) -> impl IntoView {
    view! { <label>{label}<input name=name type=kind value=typed.get(name) placeholder=hint required=!optional/></label> }
}

/// One of `values`, or any.
#[component]
pub fn Select<'a>(typed: &'a Address, label: &'static str, name: &'static str, values: Vec<&'a str>) -> impl IntoView {
    let option =
        |value: &'a str| view! { <option selected=typed.get(name).eq_ignore_ascii_case(value)>{value}</option> };
    view! { <label>{label}<select name=name><option value="">"Any"</option>{values.into_iter().map(option).collect_view()}</select></label> }
}

/// Each of `all` is a value and its words.
#[component]
pub fn Choice<'a>(
    typed: &'a Address,
    label: &'static str,
    name: &'static str,
    all: &'static [(&'static str, &'static str)],
) -> impl IntoView {
    let options = all.iter().map(|&(value, words)| {
        view! { <option value=value selected=typed.get(name).eq_ignore_ascii_case(value)>{words}</option> }
    });
    view! { <label>{label}<select name=name>{options.collect_view()}</select></label> }
}

/// What a search can ask of a check's result.
pub const RESULTS: &[(&str, &str)] = &[("", "Any"), ("pass", "Pass"), ("fail", "Fail"), ("exception", "No result")];

#[component]
pub fn Tick<'a>(typed: &'a Address, name: &'static str, value: &'a str, #[prop(into)] label: String) -> impl IntoView {
    let is_ticked = typed.query.iter().any(|(key, it)| key == name && it == value);
    view! { <label><input type="checkbox" name=name value=value checked=is_ticked/>{label}</label> }
}

#[component]
pub fn Hidden(name: &'static str, #[prop(into)] value: String) -> impl IntoView {
    view! { <input type="hidden" name=name value=value/> }
}
