//! Makes the `sources` of a map that changes folder lead to the same files.

use super::json::Object;

/// The key to replace and its new value. `base` leads from the new folder to the old.
///
/// Readers put `sourceRoot` before each source, so where there is one, only it changes.
pub(super) fn rebase(map: &Object<'_>, base: &str) -> Option<(&'static str, String)> {
    let root = map.get("sourceRoot").and_then(|root| serde_json::from_str::<String>(root).ok());
    if let Some(root) = root.filter(|root| !root.is_empty()) {
        return Some(("sourceRoot", serde_json::to_string(&join(base, &root)?).ok()?));
    }
    let mut sources: Vec<Option<String>> = serde_json::from_str(map.get("sources")?).ok()?;
    for source in sources.iter_mut().flatten() {
        if let Some(joined) = join(base, source) {
            *source = joined;
        }
    }
    Some(("sources", serde_json::to_string(&sources).ok()?))
}

/// `url` as seen from where `base` starts, if it is a relative path.
fn join(base: &str, url: &str) -> Option<String> {
    // A drive letter counts as a scheme.
    let has_scheme = url.split('/').next().is_some_and(|first| first.contains(':'));
    if url.is_empty() || has_scheme || url.starts_with(['/', '\\']) {
        return None;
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
