//! Makes the `sources` of a map that changes folder lead to the same files.

use super::edit_maps;
use super::json::{Edit, Object};
use crate::common::Error;

/// A source map for another folder, from which the URL `base` leads to its old one. The text of its sources
/// is left out unless `keep_sources_content`.
pub fn move_source_map(map: &[u8], base: Option<&str>, keep_sources_content: bool) -> Result<Vec<u8>, Error> {
    edit_maps(map, |map, origin| {
        let rebased = base.and_then(|base| rebase(map, base));
        let text = map.render(|key, _| match &rebased {
            _ if key == "sourcesContent" && !keep_sources_content => Edit::Remove,
            Some((rebased_key, value)) if key == *rebased_key => Edit::Replace(value.clone()),
            _ => Edit::Keep,
        });
        Ok((text, origin))
    })
}

/// A key, and the text that replaces its value. `base` leads from the new folder to the old.
///
/// Readers put `sourceRoot` before each source, and also use the sources as names. So only the root
/// changes, unless there is none and an absolute source rules out adding one.
pub(super) fn rebase(map: &Object<'_>, base: &str) -> Option<(&'static str, String)> {
    let root = map.get("sourceRoot").map(|root| serde_json::from_str::<String>(root).unwrap_or_default());
    if let Some(root) = root.as_ref().filter(|root| !root.is_empty()) {
        return Some(("sourceRoot", serde_json::to_string(&join(base, root)?).ok()?));
    }
    let list = map.get("sources")?;
    let old: Vec<Option<String>> = serde_json::from_str(list).ok()?;
    let joined: Vec<_> = old.iter().map(|source| join(base, source.as_ref()?)).collect();
    let relative = joined.iter().flatten().count();
    if relative == 0 {
        return None;
    }
    if relative < old.iter().flatten().count() {
        let mixed: Vec<_> = joined.into_iter().zip(old).map(|(joined, old)| joined.or(old)).collect();
        return Some(("sources", serde_json::to_string(&mixed).ok()?));
    }
    let new_root = serde_json::to_string(&(join(base, ".")? + "/")).ok()?;
    Some(match root {
        Some(_) => ("sourceRoot", new_root),
        None => ("sources", format!(r#"{list},"sourceRoot":{new_root}"#)),
    })
}

/// `url` as seen from where `base` starts, if it is a relative path.
fn join(base: &str, url: &str) -> Option<String> {
    // A drive letter counts as a scheme.
    let has_scheme = url.split('/').next().is_some_and(|first| first.contains(':'));
    if url.is_empty() || has_scheme || url.starts_with(['/', '\\']) {
        return None;
    }
    // Between two drives there is no relative URL. The reader resolves any `..` after an absolute one.
    if base.contains("://") || base.starts_with('/') {
        let base = base.trim_end_matches('/');
        return Some(if url == "." { base.to_owned() } else { format!("{base}/{url}") });
    }
    let mut segments = Vec::new();
    for segment in base.split('/').filter(|segment| !segment.is_empty()).chain(url.split('/')) {
        match segment {
            "." => {}
            ".." if segments.last().is_some_and(|&last| last != "..") => _ = segments.pop(),
            _ => segments.push(segment),
        }
    }
    Some(Some(segments.join("/")).filter(|path| !path.is_empty()).unwrap_or_else(|| ".".to_owned()))
}
